from tests.support.sandbox_api import api, app_api, github, issue

__all__ = ["api", "app_api", "github", "issue"]
