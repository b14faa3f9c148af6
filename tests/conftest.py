pytest_plugins = ["tests.support.world"]
