"""A web service whose workers grow. Run it with: gunicorn --workers 3 quotes:app"""

import json
from functools import lru_cache

history = []


@lru_cache(maxsize=64)
def price_list(product):
    return [len(product) * count * 0.95 for count in range(2000)]


def remember(environ, quote):
    history.append(f"{environ['REMOTE_ADDR']} asked for {environ['PATH_INFO']}: {quote}")


def app(environ, start_response):
    product = environ["PATH_INFO"].strip("/")
    quote = json.dumps({"product": product, "prices": price_list(product)[:40]})
    remember(environ, quote)
    start_response("200 OK", [("Content-Type", "application/json")])
    return [quote.encode()]
