"""The page, in Chromium."""

import asyncio
import re
import shutil
import threading
import tomllib

from playwright.async_api import expect

from hearth.services.lib.models.catalog import chat_models
from tests.support.hearth_home import SMALL_MODEL, wait_for, write_files
from tests.support.hub import running_hub
from tests.support.projects import HEARTBEAT, is_beating
from tests.support.web import calling, opened, running_web

MARKUP = "<img src=/static/icon.svg class=planted><b class=planted>bold</b>"
PASTE = """(box, svg) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([svg], "dot.svg", {type: "image/svg+xml"}));
    box.dispatchEvent(new ClipboardEvent("paste", {clipboardData}));
}"""
PHONE = {"viewport": {"width": 360, "height": 720}, "color_scheme": "dark"}


async def say(page, text):
    await expect(page.get_by_role("button", name="Send")).to_be_visible()
    await expect(page.get_by_label("Message")).to_be_focused()
    await page.keyboard.insert_text(text)
    await page.keyboard.press("Enter")


async def press(page, role, name):
    """Reach a control by Tab alone, and use it."""
    control = page.get_by_role(role, name=name, exact=True).first
    await expect(control).to_be_enabled()
    for _ in range(60):
        if await control.evaluate("control => control === document.activeElement"):
            return await page.keyboard.press("Space" if role == "switch" else "Enter")
        await page.keyboard.press("Shift+Tab" if role == "link" else "Tab")
    raise AssertionError(f"Tab does not reach {name}")


async def fits(page):
    """Whether nothing has to be scrolled to sideways."""
    scrollers = page.locator("html, section:visible, #scroller:visible")
    return await scrollers.evaluate_all("all => all.every(one => one.scrollWidth <= one.clientWidth)")


async def test_a_first_run_shows_its_download_which_can_be_stopped_and_goes_on(hearth, model, shop):
    folder, weights = hearth.only_models(), SMALL_MODEL.read_bytes()[: 4 * 10**6]
    with running_hub() as hub:
        hub.files = {f"{m.repo}/{name}": weights for m in chat_models().values() for name in (m.file, m.projector)}
        hub.pause_at = 3 * 10**6
        with running_web(hearth, shop, env=model.env | {"HEARTH_MODEL": "", "HF_ENDPOINT": hub.url}) as web:
            async with opened(web, **PHONE) as page:
                await expect(page.get_by_role("radio", name="ollama:qwen-scripted")).to_be_checked()
                download = page.get_by_role("radio", name="suits this machine")
                await page.get_by_role("radio", name="Offline").check()
                await expect(download).to_have_count(0)
                await page.get_by_role("radio", name="Online").check()
                await download.check()
                await page.get_by_label("Yours").fill("Zoë")
                await page.get_by_role("radio", name="curious").check()
                await press(page, "button", "Start")
                await expect(page.locator("#setup-news")).to_contain_text(re.compile(r"Downloading.*[1-3] MB of \d"))
                assert await fits(page)
                await press(page, "button", "Stop")
                await expect(page.locator("#setup-news")).to_contain_text("Stopped")
                assert not hearth.home.config_file.exists()
                hub.go_on.set()
                await press(page, "button", "Start")
                await expect(page.get_by_role("heading", name="What shall we work on, Zoë?")).to_be_visible()
    saved = tomllib.loads(hearth.home.config_file.read_text())
    assert (saved["identity"]["temperament"], saved["offline"]) == ("curious", False)
    assert (folder / f"{saved['model']}.gguf").read_bytes() == weights


async def test_a_day_on_the_page_by_keyboard_with_all_text_kept_as_text(hearth, model, shop):
    write_files(shop, {"shop/tax.py": (shop / "shop/tax.py").read_text().replace("Add value", f"{MARKUP} Add value")})
    go_on, never = threading.Event(), threading.Event()
    env = model.env | {"HEARTH_AGENT_STRATEGY": "native", "HEARTH_MEMORY_EXTRACTION": "off"}
    with running_web(hearth, shop, env=env) as web:
        async with opened(web) as page:
            assert web.token not in page.url
            await chat(page, model, shop, go_on, never)
            await steering(page, model, shop, never)
            await search(page)
            await memory(page)
            await tools(page, hearth)
            await services(page, hearth)
            await expect(page.locator(".planted, .prose :is(a, img)")).to_have_count(0)
            await page.set_viewport_size(PHONE["viewport"])
            for section in ("Chat", "Search", "Memory", "Tools", "Services"):
                await page.get_by_role("link", name=section, exact=True).click()
                await expect(page.locator(f"#{section.lower()}")).to_be_visible()
                assert await fits(page), section
    never.set()


async def chat(page, model, shop, go_on, never):
    log = page.get_by_role("log")
    model.script[:] = [[f"**Hello** {MARKUP} ![a](/static/icon.svg) [b](/) \u202e and ", go_on, "more. ", never]]
    await say(page, "Hello there!")
    await expect(log).to_contain_text(f"Hello {MARKUP} ![a](/static/icon.svg) [b](/) \\u202e and")
    go_on.set()
    await expect(log).to_contain_text("and more.")
    await page.keyboard.press("Escape")
    await expect(log).to_contain_text("Stopped.")
    await expect(page.locator(".planted, .prose :is(a, img)")).to_have_count(0)

    model.script[:] = [[calling("edit_file", path="shop/tax.py", old="0.19", new="0.2")], ["That is all."]]
    await say(page, "VAT_RATE in shop/tax.py should be 0.2")
    await expect(page.locator(".question .added")).to_contain_text("+VAT_RATE = 0.2")
    await page.keyboard.type("y\n")  # typing on approves nothing
    await press(page, "button", "Yes")
    await expect(log).to_contain_text("Run this?")  # the check
    await press(page, "button", "Yes")
    route = page.locator(".action", has_text="edit_file").locator(".route")
    await expect(route).to_have_text(re.compile(r"SELF\d+% →DO.*edit_file"))
    assert "0.2\n" in (shop / "shop/tax.py").read_text()

    await expect(page.get_by_role("button", name="Send")).to_be_visible()
    await page.get_by_label("Message").evaluate(PASTE, '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 8 8"/>')
    await expect(page.get_by_role("button", name="Remove dot.svg")).to_be_visible()
    await page.keyboard.type("Compare this with @add_v")
    await expect(page.get_by_role("option", name="add_vat")).to_be_visible()
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(log).to_contain_text(re.compile("Attached shop/tax.py:4-6.*Fine.*tokens"))
    assert len(model.requests[-1]["messages"][-1]["images"]) == 1

    await page.reload()
    await expect(route).to_have_text(re.compile(r"SELF\d+% →DO.*edit_file"))
    await page.keyboard.type("/cle")
    await expect(page.get_by_role("option", name="/clear")).to_be_visible()
    await page.keyboard.type("\n\n")
    await expect(log).to_be_empty()
    await say(page, "/resume")
    await expect(page.locator(".question")).to_be_focused()
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(route).to_be_visible()


async def steering(page, model, shop, never):
    log, queued = page.get_by_role("log"), page.get_by_role("list", name="Queued")
    await page.get_by_role("button", name="New conversation").click()
    shutil.rmtree(shop / "tests")  # so that no check is asked about
    waits = r"printf '\033[1mready\n'; until [ -e go ]; do sleep .05; done; touch a"
    model.script[:] = [
        [calling("write_file", path="a.md", content="One")],
        [calling("shell", command=waits)],
        [calling("shell", command=HEARTBEAT, background=True)],
        ["It runs, as you can see ", never],
    ]
    await say(page, "Write some notes")
    await expect(page.locator(".question")).to_be_focused()
    await page.keyboard.type("yes, but later\n")
    await expect(log).to_contain_text(re.compile("You said: yes, but later.*Run this"))
    await press(page, "button", "Yes")
    await expect(page.locator(".printed")).to_have_text("ready")
    await page.keyboard.type("Start it too\n")
    await expect(queued).to_contain_text("Start it too")
    (shop / "go").touch()
    await expect(page.locator(".reply .said")).to_have_text("Start it too")
    await press(page, "button", "Yes")
    await expect(log).to_contain_text("It runs")
    assert "Start it too" in str(model.requests[-1])
    await page.keyboard.type("One more thing\n")
    await page.keyboard.press("Escape")
    await expect(page.get_by_label("Message")).to_have_value("One more thing")
    await page.reload()
    await expect(log).to_contain_text("This turn was stopped.")
    await asyncio.to_thread(wait_for, lambda: is_beating(shop))
    assert not (shop / "a.md").exists()
    await page.get_by_role("button", name="New conversation").click()
    await asyncio.to_thread(wait_for, lambda: not is_beating(shop))


async def search(page):
    await press(page, "link", "Search")
    await expect(page.get_by_label("Query")).to_be_focused()
    await page.keyboard.type("add_vat\n")
    await expect(page.locator(".hit").first).to_contain_text(MARKUP)
    await press(page, "button", "caller shop.basket.Basket.total_price")
    await expect(page.get_by_role("button", name="callee shop.tax.add_vat")).to_be_visible()


async def memory(page):
    await press(page, "link", "Memory")
    for employer in ("Acme", "Globex"):
        await page.get_by_label("Something to recall").fill(f"I work at {employer}")
        await press(page, "button", "Remember")
        await expect(page.locator("#facts")).to_contain_text(employer)
    await expect(page.locator("#facts .ended")).to_contain_text("Acme")
    shares = dict(re.findall(r"(\w+) (\d+)%", await page.locator("svg.hourglass").get_attribute("aria-label")))
    assert int(shares["DO"]) > int(shares["SPEAK"])  # since the edit
    await press(page, "button", "Forget: I work at Acme")
    await press(page, "button", "Forget for good")
    await expect(page.locator("#facts")).not_to_contain_text("Acme")


async def tools(page, hearth):
    await press(page, "link", "Tools")
    await page.get_by_label("Filter the tools").fill("shell")
    await press(page, "button", "Run shell")
    await page.keyboard.insert_text(f"echo '{MARKUP}'")
    await page.keyboard.press("Enter")
    await press(page, "button", "Yes")
    await expect(page.locator("dialog .card")).to_contain_text(f"exit 0{MARKUP}")
    await page.keyboard.press("Escape")
    await expect(page.locator("#receipts li").first).to_contain_text(f"echo '{MARKUP}'")
    await press(page, "switch", "shell")
    await expect(page.get_by_role("button", name="Run shell")).to_be_disabled()
    assert tomllib.loads(hearth.home.config_file.read_text())["tools"]["disabled"] == ["shell"]


async def services(page, hearth):
    before = hearth.services()
    await press(page, "link", "Services")
    await expect(page.locator("#service-list h2")).to_have_text(list(before))
    await press(page, "button", "Restart retriever")
    replaced = re.compile(rf"ready\d+ MBpid (?!{before['retriever']['pid']}\b)")
    await expect(page.get_by_role("article", name="retriever")).to_contain_text(replaced)
