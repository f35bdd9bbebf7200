"""Back-tests, comparisons and studies. Serving never imports this package."""
