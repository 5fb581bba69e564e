"""Our networks and pipelines as users of other libraries would write them."""
