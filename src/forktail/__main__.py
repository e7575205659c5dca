from forktail.cli import main

main()
