"""The rules, on texts alone. In each case, what is between << and >> is what must be masked."""

import re
import shlex
import subprocess
import sys

import pytest

from forktail.masking import Mask

# Put together here, so that no scanner takes this file for one with real secrets.
TAIL = "Zq7" + "xW4" * 11
TOKENS = [
    "gh" + "p_" + TAIL,
    "github_" + "pat_11" + TAIL,
    "gl" + "pat-" + TAIL,
    "AK" + "IA" + "Q7" * 8,
    "xo" + "xb-1234-" + TAIL,
    "ey" + "JhbGciOiJub25lIn0." + TAIL + "." + TAIL,
    "s" + "k-proj-" + TAIL,
    "s" + "k_live_" + TAIL,
    "AI" + "za" + TAIL,
]
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))

COMMANDS = f"""
app --password <<tiger>> --user bob
app --password=<<tiger>> --token <<abcd>> --api-key=<<k>> --db-pass <<x1>> -password <<-Odd1>>
app '--client-secret=<<two words; and a="quote">>' file
java -Dspring.datasource.password=<<tiger>> -jar app.jar
cc -DAPI_KEY=<<abc123>> main.c
env PGPASSWORD=<<tiger>> AWS_SECRET_ACCESS_KEY=<</x+Y9{TAIL}>> CI_JOB_TOKEN=<<lion>> ls
env DB_PASS=<<puma>> STRIPE_KEY=<<{TAIL}>> 'MYSQL_PWD=<<a b>>' ls
docker run -e POSTGRES_PASSWORD=<<tiger>> --env=API_TOKEN=<<lion>> -p 80:80 image
/usr/bin/mysqldump -u root -p<<tiger>> shop
sudo docker exec db mariadb -p<<tiger>>
sshpass -p <<tiger>> ssh -p 2222 host
sshpass -p<<tiger>> scp -p a host:
curl -su bob:<<ti:ger>> --proxy-user=al:<<lion>> -ubob:<<puma>> http://host/
redis-cli -h host -a <<tiger>> ping
redis-cli AUTH <<tiger>>
docker login -u bob -p <<tiger>> registry
openssl enc -pass pass:<<tiger>> -k <<lion>>
zip -P <<tiger>> a.zip file
htpasswd -b users bob <<tiger>>
smbclient -U bob%<<tiger>> //host/share
aws configure set aws_secret_access_key <<{TAIL}>>
git clone https://bob:<<ti@ger>>@host/repo.git
git clone https://<<{TAIL}>>@host/repo.git
app redis://:<<tiger>>@host:6379/0 amqp://bob:<<li/on>>@host
curl 'https://host/a?page=2&access_token=<<tiger>>&sig=<<{TAIL}>>&x=1'
app 'Server=db;User Id=bob;Password=<<two words>>;Encrypt=true' 'host=db password=<<tiger>> port=1'
app 'bob:<<tiger>>@tcp(db:3306)/shop'
curl -H 'Authorization: Bearer <<tiger>>' -H 'X-Api-Key: <<lion>>' -H 'Cookie: <<a=1; b=2>>' host
curl -d '{{"user":"bob","password":"<<ti\\"ger>>","n":1}}' host
app '{{"auth":{{"password":<<12345>>,"api_key":["<<tiger>>"]}}}}' --key <<s3cr3t-value>>
env PASS=<<tiger>> PASSWORD_PROD=<<lion>> ls
psql -c "ALTER USER bob PASSWORD '<<tiger>>'"
python3 -c 'password: str = "<<a1>>"; n=b; os.getenv("DB_PASSWORD","<<tiger>>")'
python3 -c 'get(url, auth=("bob","<<tiger>>"))'
perl -e '$ENV{{PGPASSWORD}}="<<tiger>>"; run()'
node -e 'headers.set("x-api-key","<<tiger>>")'
env https_proxy=bob:<<tiger>>@proxy:3128 curl -x bob:<<lion>>@proxy:3128 host
aws configure set aws_secret_access_key <<tiger>>
npm config set //host/:_authToken <<tiger>>
git config --global user.password <<tiger>>
redis-cli config set requirepass <<tiger>>
mysqladmin password <<tiger>>
mysql -e "SET PASSWORD FOR b = '<<tiger>>'"
app '{{"name":"DB_PASSWORD","value":"<<tiger>>"}}' ParameterKey=DBPassword,ParameterValue=<<lion>>
curl 'https://h/?a=1&sig=<<Zq39xK>>&X-Amz-Signature=<<abc123>>' -d 'user%5Bpassword%5D=<<tiger>>'
curl 'https://h/?to=https%3A%2F%2Fbob%3A<<tiger>>%40h' bob%3A<<Zq39xK>>%40h
curl https://api.telegram.org/bot123456:<<Zq39xK>>/getMe
app {" ".join(f"<<{token}>>" for token in TOKENS)}
"""
TEXTS = [
    "mysql -p<<tiger>> -e 'select 1' && mkdir -p out",
    "PGPASSWORD=<<tiger>> psql -h db",
    "export TOKEN='<<two words>>'; app --password \"<<a b>>\" --verbose",
    "PGPASSWORD='<<it'\\''s mine>>' psql",
    'ssh host "sh -c \'app --password \\"<<a b>>\\" -v\'"',
    "echo <<tiger>> | docker login --password-stdin",
    "worker: can't run ['mysql', '-p<<tiger>>', '--token', '<<lion>>']",
    "login failed for bob, password: <<tiger>> (attempt 2)",
    "using token <<" + TAIL + ">> for bob",
    "db:\n  user: bob\n  password: <<two words>>\n  port: 1",
    "GET / HTTP/1.1\r\nAuthorization: Basic <<Ym9iOng=>>\r\nHost: h\r\n",
    '{"body": "{\\"secret\\": \\"<<tiger>>\\", \\"n\\": 1}"}',
    "{'api_key': '<<tiger>>', 'user': 'bob'}",
    "<password><<tiger>></password>",
    f"{BEGIN}\n<<{TAIL}\n{TAIL}\nAB==>>\n{END}",
    f"cut short: {BEGIN}\n<<{TAIL}>>",
]
ORDINARY = """
make -p
mkdir -p dir
ssh -p 2222 host
mysql -u root -p shop
docker run --name mysql -p3306:3306 -p 80:80 mysql
llm --max-tokens 100 --tokenizer bpe --token-limit 5 --key name
app --password-file /run/pw --token-file=t.txt --no-password host --password --verbose
app --private-key /home/bob/.ssh/id_rsa --key server.pem --auth none
cc -O2 -DHAVE_GETPASS=1 -DUSE_TOKEN token.c -Isrc/auth -lsecret password.o -o check_password
clang -Rpass=inline -fpass-plugin=a.so -Wl,--build-id=0x5f0c1d2e3a4b5c6d7e8f -c key.c
git checkout 3f786850e387550fdab836ed7e6dc881de23001b
app --cache-key=3f786850e387550fdab836ed7e6dc881de23001b task-0123456789abcdefghijklmn
env PWD=/tmp/Ab3Xy9 SSH_AUTH_SOCK=/tmp/ssh-X1/agent.2 TOKENIZERS_PARALLELISM=false ls
sh -c 'PGPASSWORD=$DB_PASSWORD psql --password "$PASSWORD"'
curl http://host:8080/a@b https://bob@host/ ssh://git@host:22/repo
echo 'cat: /etc/passwd: No such file' 'unexpected token: identifier' 'the password is wrong'
echo 'auth::Token::operator=(auth::Token const&)' 'token expired' 'key=value'
sort --key=2 passwd
echo 'cannot set password for bob'
skopeo inspect docker://img:1.2@sha256:abcdef mailto%3Abob%40host
psql -c 'select 1 from u where token = t.token and password = crypt(x, y)'
llm --eos-token '</s>' --api-key-header X-Foo
docker build --secret id=npm,src=.npmrc .
"""
SOURCE = f"""\
#define API_KEY "<<tiger>>"
static const char db_password[] = "<<two words>>", *user = "bob";
const char *secret =
    "<<first1>>"
    "<<second2>>";
setenv("TOKEN", "<<t0ken-value>>", 1);
char *password = strdup("<<lion>>");
strcpy(password, "<<puma>>");
if (!strcmp("<<lynx>>", user->password) && !strcmp(name, "bob"))
set_password(account, "<<bear>>");
std::string apiKey{{"<<wolf>>"}};
const PASSWORD: &'static str = "<<hare>>";
headers["Authorization"] = "<<Basic abc>>"
connect(password='<<deer>>', host='db')
key = os.environ.get("API_KEY", "<<mole>>")
execlp("mysql", "mysql", "-p<<vole>>", NULL);
system("curl -u bob:<<toad>> https://al:<<newt>>@host/");
// the password: <<hunter2>>
unsigned char aes_key[] = {{<<0x01, 0x02, 0x03, 0x04, 0x05, 0x06, 0x07, 0x08>>}};
const char *pem = "{BEGIN}<<\\n">>
    <<"{TAIL}\\n">>
    <<">>{END}\\n";
const char *other = "<<{TOKENS[0]}>>";
asprintf(&api_key, "%s", "<<seal>>");
const char *aws_secret =
    /* prod */ "<<crab>>";
char pass[] = "<<Zq13>>" "<<more>>";
token = next_token(p);
token = strtok(line, " ,");
if (token == "while" || !strcmp(token, "return")) expect_token(p, "identifier");
int check_password(const char *password) {{ puts("checking"); }}
password = getenv("DB_PASSWORD");
password = config["password"];
if (!password) die("none was given");
printf("password: %s\\n", password);
char *password = getpass("Password: ");
connect(user, password, "shop");
if (strstr(text, "{BEGIN}")) return 1;
const char *build_id = "3f786850e387550fdab836ed7e6dc881de23001b";
""".splitlines()


def given(case):
    return re.sub("<<(?!<)|>>(?!>)", "", case)


def wanted(case):
    return re.sub("(?s)<<(?!<).*?>>(?!>)", "***", case)


@pytest.mark.parametrize("line", COMMANDS.strip().splitlines())
def test_a_command(line):
    assert list(Mask().arguments(shlex.split(given(line)))) == shlex.split(wanted(line))


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_commands_inside_scripts(depth):
    for line in COMMANDS.strip().splitlines():
        argv, expected = shlex.split(given(line)), shlex.split(wanted(line))
        for _ in range(depth):
            argv = ["sh", "-c", shlex.join(argv)]
        masked = Mask().arguments(argv)
        for _ in range(depth):
            masked = shlex.split(masked[2])
        assert masked == expected


@pytest.mark.parametrize("text", TEXTS)
def test_a_text(text):
    assert Mask().text(given(text)) == wanted(text)


@pytest.mark.parametrize("line", ORDINARY.strip().splitlines())
def test_ordinary_text_stays(line):
    mask, argv = Mask(), tuple(shlex.split(line))
    mask.learn_arguments(argv)
    assert (mask.arguments(argv), mask.text(line), mask.notes()) == (argv, line, [])


def test_a_here_string():
    command = "docker login --password-stdin <<< "
    assert Mask().text(command + "tiger") == command + "***"


def test_source_lines():
    line_at = Mask().source(list(map(given, SOURCE)))
    assert list(map(line_at, range(len(SOURCE)))) == list(map(wanted, SOURCE))


def test_a_value_is_masked_wherever_else_it_is_and_counts_once():
    mask = Mask()
    mask.learn_arguments(["sh", "-c", "app --password 'Xk29/vq71 zTr4'"])
    assert mask.arguments(["child", "Xk29/vq71 zTr4", "-xXk29/vq71 zTr4y"]) == (
        "child",
        "***",
        "-x***y",
    )
    assert (
        mask.text("to /login/Xk29%2Fvq71%20zTr4 with Xk29/vq71 z...") == "to /login/*** with ***..."
    )
    assert [mask.name(name) for name in ("db-session-Xk29", "w-Xk29/vq71 zTr", "w-Xk2")] == [
        "db-session-***",
        "w-***",
        "w-Xk2",
    ]
    assert mask.arguments(["app", "x" * 470, "Xk29"])[2] == "***"
    assert mask.notes() == ["1 secret is masked as ***; --keep-secrets turns that off"]


def test_a_password_that_is_a_word_does_not_spoil_other_words():
    mask = Mask()
    mask.learn_arguments(["app", "--password", "test"])
    assert (
        mask.text("test latest test.c src/test test_main") == "*** latest test.c src/test test_main"
    )
    assert mask.path("/src/test/main.c") == "/src/test/main.c"
    assert mask.name("conn-test") == "conn-***"


HOSTILE = [
    "password=",
    "key: ",
    "--password ",
    "a://b:",
    "mysql -",
    "\\",
    "'",
    "eyJ",
    BEGIN,
    'key=R"(',
    "a%3Ab%40",
    "proxy=a:",
    "set token ",
    "perl -e auth=(",
    'pass="a" ',
]


@pytest.mark.slow
def test_the_work_is_in_proportion_to_the_text():
    """A rule that read to the end from every place would take minutes, and the test time out."""
    code = f"""
from forktail.masking import Mask
for piece in {HOSTILE!r}:
    for start in ("", 'password="'):
        text, mask = start + piece * (100_000 // len(piece)), Mask()
        mask.learn_arguments(["sh", "-c", text, "--token", "Xk29vq71" * 99 + "!"])
        mask.text(text), mask.source([text])(0)
        assert mask.text("child " + "Xk29vq71" * 99 + "!") == "child ***"
"""
    subprocess.run([sys.executable, "-c", code], check=True)
