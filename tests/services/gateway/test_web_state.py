"""The page in Chromium shows what is true, whatever changed it, and keeps the user's place."""

import asyncio
import re
import threading
import tomllib

from playwright.async_api import expect

from tests.services.gateway.test_web_page import PHONE, press, say
from tests.support.hearth_home import write_files
from tests.support.web import calling, opened, running_web

CHECKOUT = "from shop.tax import add_vat\n\n\ndef checkout():\n    return add_vat(1)\n"
CONTRAST = """(element, pseudo) => {
    const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4)
        .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
    const text = light(getComputedStyle(element, pseudo).color);
    const back = light(getComputedStyle(element).backgroundColor);
    return Math.max(text, back) / Math.min(text, back);
}"""


async def test_the_page_follows_what_is_true(hearth, model, shop):
    write_files(shop, {"shop/checkout.py": CHECKOUT})
    env = model.env | {"HEARTH_AGENT_STRATEGY": "native", "HEARTH_MEMORY_EXTRACTION": "off"}
    never = threading.Event()

    async def run(*words):
        return await asyncio.to_thread(hearth.run, "-C", shop, *words)

    with running_web(hearth, shop, env=env) as web:
        async with opened(web, timezone_id="America/Los_Angeles") as page:
            await a_saved_conversation(page, model, never)
            await the_walk_in_search(page, shop)
            await memory_and_rules(page, run)
            await tools_and_receipts(page, run)
            await page.set_viewport_size(PHONE["viewport"])
            sizes = await page.locator("button:visible:not(.skip)").evaluate_all("all => all.map(b => b.offsetHeight)")
            assert min(sizes) >= 44
            assert await page.get_by_label("Filter the tools").evaluate(CONTRAST, "::placeholder") >= 4.5
            await page.goto("about:blank")  # whose polls would log each 503 as a fault
        await run("down")
        for route in ("memory", "memory/facts", "rules", "tools", "receipts", "sessions"):
            assert web.http.get(f"/api/{route}").status_code in (200, 503), route
        web.call("GET", "memory", 503)
        assert hearth.json("status")["pid"] is None
    never.set()


async def a_saved_conversation(page, model, never):
    log = page.get_by_role("log")
    await say(page, "What calls add_vat?")
    await log.get_by_role("button", name="shop/checkout.py:5").first.click()
    await expect(page.locator("dialog")).to_contain_text("return add_vat(1)")
    await page.keyboard.press("Escape")
    await page.get_by_label("Message").focus()

    edit = [calling("edit_file", path="shop/tax.py", old="0.19", new="0.2")]
    model.script[:] = [edit, edit, ["| a | b |\n|---|---|\n| `x | y` | z |\n"]]
    await say(page, "VAT_RATE in shop/tax.py should be 0.2")
    await expect(page.locator(".question")).to_be_focused()
    await page.keyboard.press("Escape")
    await expect(page.get_by_label("Message")).to_be_focused()
    await say(page, "Yes, VAT_RATE in shop/tax.py should be 0.2")
    await press(page, "button", "Yes")
    await expect(log.locator(".prose td")).to_have_text(["x | y", "z"])
    await press(page, "button", "No")  # to the check
    await expect(page.locator("#stop")).to_be_hidden()
    await say(page, "/undo")
    await expect(log).to_contain_text("Restored shop/tax.py")
    await page.reload()
    await expect(log).to_contain_text(
        re.compile("This turn was stopped.*The changes of this turn were undone", re.DOTALL)
    )
    await expect(log.locator(".action .added")).to_contain_text("+VAT_RATE = 0.2")
    await expect(log.locator(".sources").first).to_contain_text("shop/")

    address = page.url
    await page.get_by_role("button", name="New conversation").click()
    await expect(log).to_be_empty()
    await page.go_back()
    await expect(log).to_contain_text("were undone")
    model.script[:] = [["Still writing ", never]]
    await say(page, "Hello there!")
    await expect(log).to_contain_text("Still writing")
    await page.get_by_role("button", name="New conversation").click()
    await expect(page.locator("dialog")).to_contain_text("A reply is still being written")
    assert page.url == address
    await press(page, "button", "Stop it and leave")
    await expect(log).to_be_empty()


async def the_walk_in_search(page, shop):
    target = page.locator("#calls .target")
    await page.get_by_role("link", name="Search", exact=True).click()
    await page.get_by_label("Query").fill("add_vat")
    await page.keyboard.press("Enter")
    caller = page.get_by_role("button", name="caller shop.checkout.checkout")
    await expect(caller).to_be_visible()
    write_files(
        shop, {"shop/checkout.py": CHECKOUT.replace("def checkout", "def other():\n    pass\n\n\ndef checkout")}
    )
    await caller.click()
    await expect(target).to_contain_text("checkout.py:8")
    await page.reload()
    await expect(target).to_contain_text("checkout.py:8")
    await page.go_back()
    await expect(target).to_contain_text("add_vat")


async def memory_and_rules(page, run):
    box, facts, rules = page.get_by_label("Something to recall"), page.locator("#facts li"), page.locator("#rules")
    await run("memory", "add", "I live in Pasadena", "--time", "2024-03-02T03:00:00+00:00")
    await page.get_by_role("link", name="Memory").click()
    await expect(facts).to_contain_text(["since 2024-03-01"])
    await box.fill("I work at Zorblatt")
    await page.keyboard.press("Enter")
    await expect(page.locator("#facts")).to_contain_text("Zorblatt")
    await box.fill("The spare key is behind the kiln")
    await page.get_by_role("button", name="Remember").dblclick()
    await expect(page.locator("#recalled")).to_contain_text("Remembered")
    assert (await run("memory", "export")).stdout.count("kiln") == 1

    await page.get_by_label("A new rule").fill("Sort the imports")
    await page.keyboard.press("Enter")
    await page.get_by_role("button", name="Edit: Sort the imports").click()
    await page.get_by_label("The rule", exact=True).fill("Group the imports")
    await page.keyboard.press("Enter")
    await page.get_by_role("button", name="Revoke: Group the imports").click()
    await expect(rules).to_be_empty()

    await box.fill("Zorblatt")
    await page.keyboard.press("Enter")
    await expect(page.locator("#recalled .list")).to_contain_text("I work at Zorblatt")
    listed = (await run("memory", "facts")).stdout
    await run("memory", "forget", re.search(r"(f\d+).*Zorblatt", listed)[1])
    await expect(page.locator("body")).not_to_contain_text("Zorblatt")


async def tools_and_receipts(page, run):
    await page.get_by_role("link", name="Tools").click()
    await expect(page.get_by_role("switch", name="glob", exact=True)).to_be_checked()
    await run("config", "set", "tools.disabled", "glob")
    await run("tool", "read_file", '{"path": "shop/basket.py"}')
    await run("tool", "grep", '{"pattern": "quince"}')
    await run("tool", "python", '{"code": "print(6 * 7)"}', "--yes")
    await expect(page.get_by_role("switch", name="glob", exact=True)).not_to_be_checked()
    await expect(page.locator("#receipts")).to_contain_text(re.compile(r"print\(6 \* 7\).*quince.*shop/basket.py"))
    await page.get_by_role("button", name="Run read_file").click()
    await page.keyboard.press("Enter")
    await expect(page.locator("dialog")).to_contain_text("path is empty")
    await page.keyboard.press("Escape")


async def test_set_up_with_ollama_offline_and_again_with_claude(hearth, model, claude, shop):
    hearth.only_models()
    env = model.env | {"HEARTH_MODEL": "", "ANTHROPIC_BASE_URL": claude.url, "ANTHROPIC_API_KEY": claude.key}

    async def finish():
        await press(page, "button", "Start")
        await expect(page.get_by_label("Message")).to_be_visible()
        saved = tomllib.loads(hearth.home.config_file.read_text())
        return saved["model"], saved["offline"]

    with running_web(hearth, shop, env=env) as web:
        async with opened(web) as page:
            await page.get_by_role("radio", name="Offline").check()
            await expect(page.get_by_role("radio", name="Claude")).to_have_count(0)
            assert (await finish(), claude.paths) == (("ollama:qwen-scripted", True), [])
            await page.get_by_role("link", name="Set-up").click()
            await expect(page.get_by_role("radio", name="Offline")).to_be_checked()
            await page.get_by_role("radio", name="Online").check()
            assert await finish() == ("ollama:qwen-scripted", False)
            await page.get_by_role("link", name="Set-up").click()
            await page.get_by_role("radio", name=re.compile("^Claude")).check()
            await page.get_by_role("radio", name="haiku").check()
            assert await finish() == ("anthropic:claude-haiku-4-5", False)
