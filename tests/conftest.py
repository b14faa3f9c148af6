pytest_plugins = ["tests.support.world", "tests.support.postgres", "tests.support.browser"]
