"""A small shop: two paginated categories, products that link to each other, a search, a login."""

from types import SimpleNamespace
from urllib.parse import parse_qs

from tests.support.members import LOGIN_FORM, PASSWORD
from tests.support.site import StubResponse, build_link_page, build_redirect

CATEGORIES = {"Mugs": range(1, 8), "Pots": range(8, 13)}


def build_product_cards(numbers):
    return "".join(
        f'<div class=product><a href="/product/{number}">Item {number}</a></div>'
        for number in numbers
    )


def build_product_page(number):
    return (
        f"<title>Item {number}</title><h1>It<b>em</b><br>{number}<style>a</style></h1>"
        f"<p class=sku>S{number}</p>"
        f"<p class=price>€{number}.50</p><img src=/i/{number}.png><i class=tag>new</i>"
        f'<i class=tag> on\n sale</i><a href="/product/{number % 12 + 1}">Related</a>'
    )


def build_shop_site():
    def log_in(request):
        is_valid = parse_qs(request.body.decode()).get("password") == [PASSWORD]
        return build_redirect("/orders", **{"Set-Cookie": "member=yes"}) if is_valid else LOGIN_FORM

    def list_orders(request):
        is_member = "member=yes" in request.headers.get("Cookie", "")
        return "<li>Order 1<li>Order 2" if is_member else build_redirect("/login")

    def search_products(request):
        term = parse_qs(request.body.decode()).get("q", [""])[0]
        return build_product_cards(CATEGORIES.get(term.title() + "s", ()))

    pages = {
        "/": build_link_page("/category/Mugs", "/category/Pots", "/basket", "/gone", title="Shop")
    }
    pages |= {"/basket": "Empty", "/gone": StubResponse(status=404)}
    pages |= {"/login": log_in, "/orders": list_orders, "/search": search_products}
    for name, numbers in CATEGORIES.items():
        for page, offset in enumerate(range(0, len(numbers), 3), 1):
            next_link = f'<a rel=next href="?page={page + 1}">Next</a>' * (
                offset + 3 < len(numbers)
            )
            path = f"/category/{name}" + f"?page={page}" * (page > 1)
            pages[path] = (
                f"<h1>{name}</h1>{build_product_cards(numbers[offset : offset + 3])}{next_link}"
            )
    return pages | {f"/product/{number}": build_product_page(number) for number in range(1, 13)}


def adapt_for_fake_site(pages):
    """Convert StubSite `pages` to the form that `fake_site` takes."""

    def adapt_page(page):
        def handle_request(request):
            request = SimpleNamespace(
                body=request.body, headers=dict(request.headers.to_tuple_list())
            )
            response = page(request) if callable(page) else page
            if isinstance(response, StubResponse):
                return {
                    "body": response.body,
                    "status": response.status,
                    "headers": response.headers,
                }
            return response

        return handle_request

    return {path: adapt_page(page) for path, page in pages.items()}
