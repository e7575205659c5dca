from collections import Counter


def test_each_leak_of_the_example_is_found_in_its_own_process(any_lab, build):
    shop = build("../../examples/shop.c")
    run = any_lab.record(shop)

    assert (run.status, run.stderr, run.gap_codes()) == (0, "", [])
    found = Counter(
        (leak.stack[0].function, leak.kind, leak.bytes, run.recording.process(leak.process).name)
        for leak in run.leaks()
    )
    assert found == {
        ("serve_order", "lost", 100 * 512, "worker"): 8,
        ("read_ledger", "lost", 128, "shop"): 1,
        ("read_ledger", "indirect", 199 * 128, "shop"): 1,
        ("start_audit", "lost", len(str(shop)) + 16, "shop"): 1,
    }
