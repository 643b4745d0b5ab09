import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlers.frontier.unsafe_actions import UnsafeActionDetector
from crawlers.options import CrawlOptions
from crawlers.parsing.unsafe_links import find_request_evidence, find_unsafe_links
from crawlers.parsing.urls.resolve import resolve_url
from crawlers.parsing.urls.verbs import STRONG_VERBS
from crawlers.storage.shared_state import SharedState

ORIGIN = "https://site.test"
HEX_TOKEN = "0123456789abcdef" * 2

UNSAFE_PATHS = f"""
/wp-admin/post.php?post=1&action=trash /wp-admin/plugins.php?action=x&_wpnonce=1a2b3c4d5e
/wp-admin/comment.php?c=1&action=approvecomment /wp-admin/post-new.php
/shop/?add-to-cart=12 /cart/?remove_item={HEX_TOKEN} /cart/add/7
/checkout/cart/add/uenc/aHR0/product/3/
/node/1/delete /?q=node/1/delete /flag/flag/bookmark/1?token={"a1B-" * 10}xyz
/admin/config/system/cron/run-cron /admin/structure/views/view/frontpage/disable
/administrator/index.php?option=com_content&task=articles.unpublish&cid[]=4
/administrator/index.php?option=com_x&{HEX_TOKEN}=1
/index.php?title=A&action=rollback&from=B /index.php?title=A&action=watch
/index.php?title=A&action=markpatrolled&rcid=4 /index.php?title=A&token=abc%2B%5C
/doku.php?id=start&do=revert&rev=1 /doku.php?id=start&do=x&sectok={HEX_TOKEN}
/viewtopic.php?t=1&watch=topic&hash=1a2b3c4d /index.php?mark=forums /posting.php?mode=delete&p=1
/course/mod.php?sesskey=AbCdEf1234&hide=5 /course/view.php?id=2&delete=5
/item/1/delete /item/delete/1 /items/1/delete.html?id=1 /account/delete /delete-account
/posts/7/toggle_published /orders/7/cancel /issues/7/close /posts/7?_method=DELETE
/users/550e8400-e29b-41d4-a716-446655440000/ban /posts/my-title/destroy /cache/clear
/notifications/mark-all-read /user_delete.php?u=3 /deleteWidget.php /index.php?r=post/delete&id=1
/admin/auth/user/3/delete/ /admin/catalog/product/massDelete/key/abc/ /admin/docs/remove/intro
/sql.php?db=a&sql_query=DROP+TABLE+b /secure/DeleteIssue.jspa?id=10 /secure/X.jspa?atl_token=A-1
/group/project/-/jobs/5/retry /group/project/-/merge_requests/5/merge /job/deploy/build?delay=0sec
/job/deploy/5/stop /job/deploy/doDelete /docs/12/delete /wiki/index.php?title=A&action=delete
/#/items/3/delete /Item/Delete/3 /item/3/%64elete /beitrag/3/loeschen /vote?id=4&how=up
/account/close /close-account /basket/empty /cart/empty.php /cron/run /admin/jobs/run
/user/3/reset-password /user/3/make-admin /user/3/resend-invitation /orders/3/resend-receipt
/addresses/3/set_default /setstatus/3/0 /resetPassword.php?user=3 /keys/3/generate-token
/categories.php?action=setflag&flag=0&pID=2 /admin.php?setstatus=0&id=9 /?do=change_status&n=1
/mail?folder=2&act=expunge /x.php?op=rm&n=3 /item/2;delete /issue/2;close /item;action=delete
/kb/1234/delete /kb/1234/delete-article /admin/kb/1234/delete-account /kb/1/delete-account?id=2
""".split()

SAFE_PATHS = """
/ /docs/how-to-delete-a-file /wiki/Delete_key /wiki/Delete /docs/sql-delete.html /lang_delete.html
/docs/15/sql-delete.html /tag/delete /tags/remove/ /?q=delete /search?query=delete&page=2 /?s=logout
/api/users/delete /docs/api/customers/delete /reference/delete-user /commands/del/ /tag/logout
/en-US/docs/Web/API/Element/remove /library/os.html /questions/123/remove-duplicates-from-a-list
/questions/123/remove-duplicates /blog/2020/05/delete-account /2020/05/07/remove/ /archive/2020
/how-to-delete-your-account /remove-background /watch?v=abc /block/123 /subscribe /pages/subscribe
/wp-admin/edit.php?post_status=trash /wp-admin/post.php?post=1&action=edit /items?deleted=1 /trash
/index.php?title=Delete&action=history /list?page_token=abcdef /list?sort=delete /list?reset=1
/icons/delete.png /js/remove.js?nonce=1 /posts/7/edit /posts/7/update /docs/auth/logout.html
/authorize?client_id=a&nonce=b /list?announcement=3 /products/clear /kitchen/trash-recycling/12
/kb/1234/delete-account /help/articles/7/cancel-subscription /help/close-account /reset-password
/users/5/mark-smith /users/5/followers /movies/12/kill-bill /products/watch /account/upgrade
/?setlang=de&id=9 /cars?make=ford&id=9 /item/2;jsessionid=A1 /item/2;edit /docs/cron/run
""".split()  # noqa: SIM905

LOGOUT_PATHS = """
/logout /users/sign_out /wp-login.php?action=logout /wiki/Special:UserLogout /?logout /docs/logout
/index.php?title=Special:UserLogout /?q=user/logout /index.php?task=user.logout /api/v1/logout
""".split()  # noqa: SIM905


def build_detector(**options):
    return UnsafeActionDetector(CrawlOptions(**options), SharedState())


def find_reason(path, **options):
    evidence = build_detector(**options).find_in_url(ORIGIN + path)
    return evidence and evidence.reason


@pytest.mark.parametrize(
    ("paths", "expected"),
    [(UNSAFE_PATHS, "unsafe_action"), (SAFE_PATHS, None), (LOGOUT_PATHS, "logout")],
)
def test_urls_are_judged_by_verbs_and_tokens(paths, expected):
    assert [path for path in paths if find_reason(path) != expected] == []


def test_a_token_in_the_start_url_is_no_evidence():
    path = f"/list?token={HEX_TOKEN}"
    assert find_reason(path) == "unsafe_action"
    assert find_reason(path, url=f"{ORIGIN}/?token={HEX_TOKEN}") is None


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/admin/index.php?controller=AdminOrders", None),
        ("/admin/index.php?controller=AdminOrders&id_order=3&vieworder", None),
        ("/list?page=2", None),
        ("/list?page=2&sort=name&dir=asc", None),
        ("/admin.php?action=view&id=3", None),
        ("/admin/index.php?controller=AdminOrders&id_order=3", "unsafe_action"),
        ("/admin/index.php?controller=AdminProducts&id_product=3&statusproduct", "unsafe_action"),
        ("/admin/index.php?controller=AdminCronJobs", "unsafe_action"),
        ("/admin.php?page=my-plugin", "unsafe_action"),
        ("/list?page=2&bump=7", "unsafe_action"),
        ("/posts/7/bump?page=2", "unsafe_action"),
        ("/?q=flag/bookmark/1&page=2", "unsafe_action"),
        ("/sync?page=2", "unsafe_action"),
        ("/bump?lang=en", "unsafe_action"),
    ],
)
@pytest.mark.parametrize("token_name", ["token", "csrf_token"])
def test_a_token_is_ignored_only_if_the_rest_of_the_url_selects_a_view(path, token_name, expected):
    assert find_reason(f"{path}&{token_name}={HEX_TOKEN}") == expected


@pytest.mark.parametrize("path", ["/projects/12/archive", "/courses/7/start"])
def test_a_url_that_may_be_a_page_or_a_command_is_unsafe(path):
    assert find_reason(path) == "unsafe_action"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<a href=/x data-method=post>Go</a>", "url"),
        ("<a href=/x data-confirm='Sure?'>Go</a>", "url"),
        ("<a href=/x data-turbo-confirm='Sure?'>Go</a>", "url"),
        ("<a href=/x hx-post=/x>Go</a>", "url"),
        ("<a href=/x onclick='return confirm(`Sure?`)'>Go</a>", "url"),
        ("<a href=/x class='btn submitdelete'>Go</a>", "url"),
        ("<a href=/x>Delete</a>", "url"),
        ("<a href=/x>Move to Trash</a>", "url"),
        ("<a href=/x title=Löschen>✕</a>", "url"),
        ("<a href=/x?id=1><img alt=Remove></a>", "url"),
        ("<a href=/x?id=3><i class='fa fa-trash'></i></a>", "url"),
        ("<a href=/x?n=3><i class='bi bi-trash3-fill'></i></a>", "url"),
        ("<a href=/x?id=3><span class='glyphicon glyphicon-remove'></span></a>", "url"),
        ("<a href=/x?id=3 class='icon-trash'></a>", "url"),
        ("<a href=/x?id=3><svg><use href='/sprite.svg#icon-trash'/></svg></a>", "url"),
        ("<a href=/x?id=3><img src='/img/b_drop.png?v=2'></a>", "url"),
        ("<a href=/x?id=3><i class=fa-trash></i><b class=sr-only>Post A</b></a>", "url"),
        ("<a href=/x?id=3><i class='fa fa-times'></i></a>", "link"),
        ("<a href=/x><i class='fa fa-times'></i></a>", None),
        ("<a href=/x?id=3><i class='fa fa-eye'></i><i class=fa-x-twitter></i></a>", None),
        ("<a href=/x?id=3><img src=/photos/trash-pickup.jpg></a>", None),
        ("<a href=/x><i class='fa fa-trash'></i> Deleted items</a>", None),
        ("<a href=/list?status=3><i class='fa fa-trash'></i></a>", None),
        ("<a href=/x?r=7>Delete “Hello world (draft)”</a>", "url"),
        ("<a href=/x?r=7 aria-label='Move “Hello” to the Trash'></a>", "url"),
        ("<a href=/x?r=7>Delete order #12</a>", "url"),
        ("<a href=/x>Remove “Powered by”</a><a href=/7>Remove “Powered by” in Drupal</a>", None),
        ("<a href=/x>Empty basket</a>", "link"),
        ("<a href=/x?r=7>Make admin</a>", "link"),
        ("<a href=/x>Reset password</a>", None),
        ("<a href=/bye>Sign out</a>", "url"),
        ("<a href=/x data-turbo-method=delete data-confirm=Sure>Go</a>", "link"),
        ("<a href=/shoes>Remove</a>", "link"),
        ("<a href=/wp-admin/?welcome=0>Dismiss</a>", "link"),
        ("<a href=/1 onclick='confirm(1) && form.submit()'>Delete</a>", "link"),
        ("<a href=/doku.php?id=howto:delete>Delete</a>", None),
        ("<a href=/newsletters?ref=header>Subscribe</a>", None),
        ("<a href=/>Log out</a>", "link"),
        ("<a href=/1>Show</a><a href=/1 data-method=delete>Destroy</a>", None),
        ("<a href=# onclick=confirm()>Delete</a><a href=/page data-method=post>Go</a>", None),
        ("<a href=/x data-method=get hx-get=/x class=deleted-by>Go</a>", None),
        ("<a href=/x onclick='return confirm(`Leave this site?`)'>Go</a>", None),
        ("<a href=/sql-delete.html>DELETE</a><a href=/tag/7>delete</a>", None),
        ("<a href=/os#remove>remove</a><a href=/7>Delete a file in Python</a>", None),
        ("<a href=/list?status=trash>Trash (2)</a><a href=/posts/7>Cancel</a>", None),
    ],
)
def test_links_are_judged_by_attributes_and_text(markup, expected):
    evidence_list = find_unsafe_links(markup, f"{ORIGIN}/page").values()
    scopes = ["link" if evidence.is_link_only else "url" for evidence in evidence_list]
    assert scopes == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("method", "path", "body", "is_unsafe"),
    [
        ("POST", "/graphql", {"query": "query Delete { posts { mutation } }"}, False),
        ("POST", "/gql", [{"query": '{ a(text: "} mutation") }'}], False),
        ("POST", "/graphql", {"operationName": "Posts", "extensions": {}}, False),
        ("POST", "/api/search", {"text": "delete"}, False),
        ("POST", "/api/items", {"pageSize": 10}, False),
        ("POST", "/rpc", {"method": "getItems"}, False),
        ("POST", "/admin-ajax.php", "action=load_more&_wpnonce=1", False),
        ("POST", "/auth/refresh", "", False),
        ("POST", "/oauth/token", "grant_type=authorization_code", False),
        ("POST", "/comments", "_token=1&text=a", True),
        ("OPTIONS", "/api/items/1", "", False),
        ("POST", "/graphql", [{"query": "{ a }"}, {"query": "# x\nmutation { b }"}], True),
        ("POST", "/graphql", "mutation { b }", True),
        ("POST", "/graphql", {"operationName": "DeletePost", "extensions": {}}, True),
        ("POST", "/api/items", {"title": "New", "content": "Text"}, True),
        ("POST", "/api/items/1/delete", {"page": 1}, True),
        ("POST", "/api/messages/1/read", "", True),
        ("POST", "/admin-ajax.php", "action=delete-post&page=1", True),
        ("POST", "/rpc", {"method": "createPage"}, True),
        ("DELETE", "/api/search", "", True),
        ("PUT", "/api/items/1", "", True),
    ],
)
def test_script_requests_must_show_that_they_read(method, path, body, is_unsafe):
    encoded = (body if isinstance(body, str) else json.dumps(body)).encode()
    assert bool(find_request_evidence(method, ORIGIN + path, encoded)) == is_unsafe


@given(
    st.sampled_from(sorted(STRONG_VERBS)),
    st.integers(0),
    st.from_regex(r"[a-z]{1,9}", fullmatch=True),
)
def test_a_verb_on_a_record_is_unsafe_and_a_search_for_it_is_not(verb, record_id, section):
    assert find_reason(f"/{section}/{record_id}/{verb}")
    assert find_reason(f"/x.php?action={verb}&id={record_id}")
    assert not find_reason(f"/?q={verb}") and not find_reason(f"/docs/how-to-{verb}-a-{section}")


@given(st.text("/?&=#!;%.-_[]1aZé delete"), st.binary(max_size=30))
def test_no_url_or_body_raises(href, body):
    find_unsafe_links(f'<a href="{href}" class=delete>{href}</a>', f"{ORIGIN}/")
    if (url := resolve_url(f"{ORIGIN}/", href)) and url.startswith("https://"):
        build_detector().find_in_script_request("POST", url, body)
        build_detector().find_in_url(url)
