"""The HTTP service and its event stores. The stores and the nightly loop need no web server."""
