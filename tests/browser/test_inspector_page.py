"""The inspector in real Chromium. Screenshots go to the folder named by INSPECTOR_SCREENSHOTS, if there is one."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from aiohttp import web
from playwright.async_api import async_playwright, expect

from seekgate.transport.listener import listening
from tests.support.engines import ScriptedEngine
from tests.support.proxy import RunningProxy, free_port, proxied_engine

pytestmark = pytest.mark.browser

# Every name leads to this machine or nowhere, and Chromium asks for nothing of its own.
FLAGS = [
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
HTML = '</pre><img src="x" onerror="document.title = 1"><script>document.title = 2</script><b>bold</b> &amp;'
expect.set_options(timeout=30_000)


@dataclass
class Served:
    proxy: RunningProxy
    engine: ScriptedEngine
    port: int

    async def ask(self, request_id, messages, **fields):
        headers = {"X-Request-Id": request_id}
        return (await self.proxy.post("/v1/chat/completions", {"messages": messages} | fields, headers))[0]

    async def open(self, page, request_id):
        await page.goto(f"http://127.0.0.1:{self.port}/")
        await page.get_by_label("Search").fill(request_id)
        await expect(page.locator(".row")).to_have_count(1)
        await page.locator(".row").click()
        await expect(page.locator("h2 code")).to_have_text(request_id)


@pytest.fixture(scope="module")
async def served():
    port = free_port()
    async with proxied_engine("v4.1", config={"inspector_port": port}) as (proxy, engine):
        yield Served(proxy, engine, port)


@pytest.fixture(scope="module")
async def browser():
    chromium = shutil.which("chromium")
    assert chromium, "run scripts/install/browser"
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=chromium, args=FLAGS) as browser,
    ):
        yield browser


@pytest.fixture
async def page(browser, request):
    async with await browser.new_page(viewport={"width": 1280, "height": 900}) as page:
        yield page
        if folder := os.environ.get("INSPECTOR_SCREENSHOTS"):
            await page.screenshot(path=Path(folder, f"{request.node.name}.png"))


def message(role, text):
    return {"role": role, "content": text}


async def test_html_in_a_request_or_an_answer_stays_text(served, page):
    problems = []
    fetched = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: fetched.append(request.url))
    call = (
        '<｜DSML｜ calls>\n<｜DSML｜ invoke name="write">\n'
        f'<｜DSML｜ parameter name="text" string="true">{HTML}</｜DSML｜ parameter>\n'
        "</｜DSML｜ invoke>\n</｜DSML｜ calls>"
    )
    served.engine.script = f"Think of {HTML}</think>Say {HTML}\n\n{call}"
    tools = [{"type": "function", "function": {"name": "write", "description": HTML}}]
    question = message("user", f"<｜User｜>{HTML}")
    assert await served.ask("html-1", [message("system", "Be brief."), question], tools=tools) == 200
    turns = [message("system", HTML), question, message("assistant", "Yes."), message("user", "Again.")]
    assert await served.ask("html-2", turns, tools=tools) == 200
    assert await served.ask("html-refused", turns, reasoning_effort="<b>high</b>") == 400

    await served.open(page, "html-refused")
    await expect(page.locator(".error")).to_contain_text("reasoning_effort")
    await served.open(page, "html-2")
    await expect(page.locator(".break h3")).to_contain_text("the system text changed")
    for shown in (f"<｜User｜>{HTML}", f"Think of {HTML}", f"Say {HTML}"):
        await expect(page.locator("main")).to_contain_text(shown)
    await expect(page.locator("h4", has_text="Call write")).to_contain_text("clean")
    await expect(page.locator(".prompt .marker", has_text="<｜User｜>")).to_have_count(2)
    await expect(page.locator("body :is(img, script, b)")).to_have_count(0)
    assert await page.title() == "seekgate inspector"
    assert problems == []
    assert all(url.startswith(f"http://127.0.0.1:{served.port}/") for url in fetched)


async def test_a_prompt_of_120k_tokens_is_shown_whole_with_the_place_where_it_broke(served, page):
    def step(number):
        source = "".join(f"def check_{number}_{line}(value):\n    return value > {line}\n" for line in range(80))
        return [message("assistant", f"Show me file {number}."), message("user", f"Here is file {number}:\n{source}")]

    served.engine.script = "They all compare.</think>The checks look alike."
    messages = [message("system", "You review code."), message("user", "Review it all.")]
    messages += [one for number in range(100) for one in step(number)]
    assert await served.ask("long-1", messages) == 200
    messages[161] = message("user", messages[161]["content"].replace("value > 3\n", "value >= limit\n"))
    assert await served.ask("long-2", messages + step(100)) == 200
    sent = served.engine.requests[-1]
    assert len(sent.ids) > 120_000

    await served.open(page, "long-2")
    await expect(page.locator(".break h3")).to_contain_text("message 161 changed")
    assert "limit" in "".join(await page.locator(".break ins").all_text_contents())
    assert await page.locator(".prompt").text_content() == sent.prompt
    await expect(page.locator(".chunk.sent")).to_have_count(81)
    await page.locator(".prompt").scroll_into_view_if_needed()
    await expect(page.locator(".chunk.new").first).to_be_in_viewport()
    await page.get_by_role("link", name="previous turn").click()
    await expect(page.locator("h2 code")).to_have_text("long-1")
    await page.go_back()
    await expect(page.locator("h2 code")).to_have_text("long-2")


async def test_another_sites_page_can_neither_read_nor_frame_it(served, page):
    inspector = f"http://127.0.0.1:{served.port}"

    async def other_site(_):
        return web.Response(text=f'<iframe src="{inspector}/"></iframe>', content_type="text/html")

    async with listening(other_site, "127.0.0.1", 0) as port:
        await page.goto(f"http://127.0.0.1:{port}/")
        read = "url => fetch(url).then(reply => reply.text(), () => 'refused')"
        assert await page.evaluate(read, f"{inspector}/requests") == "refused"
        await expect(page.frame_locator("iframe").locator("#search")).to_have_count(0)
    rebound = await page.goto(f"http://rebound.test:{served.port}/requests")
    assert rebound.status == 403
