"""Working the review page, and reading what it saved."""

from oven.linking import Mention
from oven.linking.overrides import read_overrides

SCRIPT = "<script>window.hacked=1</script><img src=x onerror=window.hacked=1>"


def press(tab, *keys):
    for key in keys:
        tab.wait_for_selector("body[aria-busy=false]")
        tab.keyboard.press(key)
    tab.wait_for_selector("body[aria-busy=false]")


def visit(tab, page):
    tab.goto(page.url)
    press(tab)


def target(path, answer, source="birds", **mention):
    rows = read_overrides(str(path), None).matching(Mention(answer, **mention), answer, source)
    return (rows[0].link.entity_id or "drop") if rows else None
