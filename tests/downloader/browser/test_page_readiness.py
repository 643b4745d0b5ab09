import asyncio
import threading
import time

import pytest
from aiohttp import web

from tests.support.servers import find_free_port
from tests.support.site import (
    StubResponse,
    build_link_page,
    build_redirect,
    build_script_response,
    build_text_response,
)

PAGE_PREFIX = "<p>Before</p><script>const show = () => document.body.append('la' + 'te');</script>"
DELAYED_SCRIPTS = {
    "request": "fetch('/slow').then(show)",
    "xhr": "const x = new XMLHttpRequest; x.onload = show; x.open('POST', '/slow'); x.send('a')",
    "chain": "fetch('/data?1').then(() => fetch('/data?2')).then(() => setTimeout(show, 300))",
    "timer": "setTimeout(show, 1200)",
    "sleeps": "(async () => { for (const _ of '12') await new Promise(r => setTimeout(r, 200));"
    "show() })()",
    "interval": "const t = setInterval(() => { clearInterval(t); show() }, 400)",
    "countdown": "let n = 0, t = setInterval(() => ++n == 8 && (clearInterval(t), show()), 100)",
    "steps": "(function step(n) { n ? setTimeout(() => step(n - 1), 50) : show() })(10)",
    "frames": "requestAnimationFrame(() => requestAnimationFrame(show))",
    "idle": "requestIdleCallback(show)",
    "import": "import('/module.js').then(show)",
    "redirected": "fetch('/moved').then(response => response.text())"
    ".then(text => text == 'data' && show())",
    "worker": "document.body.innerHTML = 'Loading…'; new Worker('/worker.js').onmessage = show",
    "reload": "document.cookie.includes('ok=1') ? show() : "
    "(document.cookie = 'ok=1', location.reload())",
}
NEVER_IDLE_SCRIPTS = {
    "polling": "setInterval(() => fetch('/data?' + Date.now()), 50)",
    "chained": "(function poll() { fetch('/data?1').then(() => setTimeout(poll, 100)) })()",
    "animation": "(function draw(t) { document.body.lastChild.data = t;"
    "requestAnimationFrame(draw) })()",
    "clock": "setInterval(() => document.title = Date.now(), 100)",
    "analytics": "fetch('/collect'); navigator.sendBeacon('/hang'); new EventSource('/hang')",
    "timeout": "setTimeout(show, 20000)",
    "dialogs": "alert(1); confirm(2); window.open('/popup')",
}
SUBRESOURCES = {
    "/slow": StubResponse("data", delay=1.5),
    "/hang": StubResponse(delay=99),
    "/collect": StubResponse(delay=99),
    "/moved": build_redirect("/data?1"),
    "/module.js": StubResponse("export default 1", type="text/javascript", delay=0.5),
    "/worker.js": build_script_response("setTimeout(() => postMessage(1), 200)"),
    "*": build_text_response("data"),
}


def build_script_pages(cases):
    pages = {f"/{name}": f"{PAGE_PREFIX}<script>{code}</script>" for name, code in cases.items()}
    return SUBRESOURCES | pages | {"/": build_link_page(*pages)}


@pytest.mark.parametrize("devtools", [True, False])
def test_delayed_content_is_awaited(project, serve, devtools):
    site = serve(build_script_pages(DELAYED_SCRIPTS))
    project.crawl(site.url, "-s", f"RENDER_DEVTOOLS={devtools}", render="always")
    bodies = project.read_bodies(site)
    assert [name for name in DELAYED_SCRIPTS if "late" not in bodies[f"/{name}"]] == []


def test_a_page_that_is_never_idle_is_not_awaited(project, serve):
    site = serve(build_script_pages(NEVER_IDLE_SCRIPTS))
    started_at = time.monotonic()
    project.crawl(site.url, render="always", timeout=200)
    assert time.monotonic() - started_at < 45, "a page was awaited until a fraction of `timeout`"
    assert all(page.rendered and not page.error for page in project.read_records(site).values())
    assert "/popup" not in site.requested_paths


def test_scroll_wait_and_wait_for_load_more_content(project, serve):
    scroll_page = (
        "<div style='height:3000px'></div><p id=end>End</p><script>let n = 0;"
        "new IntersectionObserver(([entry]) => entry.isIntersecting && n < 3 && fetch('/data?1')"
        ".then(() => end.insertAdjacentHTML('beforebegin',"
        "`<a style='display:block;height:2000px' href=/p${++n}>p</a>`))).observe(end)</script>"
    )
    late_page = "<script>setTimeout(() => document.body.innerHTML = '<b>la' + 'te</b>', 3000)"
    late_page += "</script>Hi"
    site = serve(SUBRESOURCES | {"/": scroll_page, "/late": late_page})
    project.crawl(site.url, scroll=True)
    assert {"/p1", "/p2", "/p3"} <= project.read_records(site).keys()
    for arguments in ({"wait_for": "b"}, {"wait": 3.2, "render": "always"}):
        project.crawl(site.url + "/late", **arguments)
        assert "<b>late" in project.read_bodies(site)["/late"]


def test_shadow_roots_and_redirects_by_script(project, serve):
    other_site = serve({})
    shadow = "<x-y></x-y><script>document.querySelector('x-y').attachShadow({mode: 'open'})"
    shadow += ".innerHTML = '<a href=/leaves>a</a><a href=/moves>b</a><a href=/away>c</a>'</script>"
    site = serve(
        {
            "/": shadow,
            "/leaves": "<script>location = '/target'</script>",
            "/moves": "<script>history.replaceState(null, '', '/new')</script>",
            "/away": f"<script>location.replace('{other_site.url}/')</script>",
            "*": "Here",
        }
    )
    project.crawl(site.url)
    assert {
        path: page.redirect_to
        for path, page in project.read_records(site).items()
        if page.redirect_to
    } == {
        "/leaves": site.url + "/target",
        "/moves": site.url + "/new",
        "/away": other_site.url + "/",
    }
    assert ("/target" in site.requested_paths, other_site.log) == (True, [])


def test_websocket_content_is_rendered(project):
    async def serve_page(request):
        code = "const socket = new WebSocket(`ws://${location.host}/ws`);"
        code += "socket.onopen = () => socket.send('la');"
        code += "socket.onmessage = event => document.body.append(event.data)"
        return web.Response(text=f"<p>Hi</p><script>{code}</script>", content_type="text/html")

    async def serve_websocket(request):
        await (websocket := web.WebSocketResponse()).prepare(request)
        async for message in websocket:
            await websocket.send_str(message.data + "te")
        return websocket

    application, port, loop = web.Application(), find_free_port(), asyncio.new_event_loop()
    application.add_routes([web.get("/", serve_page), web.get("/ws", serve_websocket)])
    loop.run_until_complete((runner := web.AppRunner(application)).setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", port).start())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        project.crawl(f"127.0.0.1:{port}")
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
    assert b"late" in project.read_contents()[0][-1]
