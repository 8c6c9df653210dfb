def pytest_collectstart(collector):
    """nbval leaves out standard error, which holds progress and other libraries' warnings."""
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("stderr",)
