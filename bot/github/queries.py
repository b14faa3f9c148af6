"""The GraphQL queries, for what REST does not tell: who edited a text, and which pull request closes an issue."""

from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator

from bot.domain.items import Actor
from bot.github.answers import actor


def _actor(user: Any) -> Actor | None:
    """The same actor as REST gives. Only users and bots have the id that approvers are pinned by."""
    if user is None or user["__typename"] not in ("User", "Bot") or user.get("databaseId") is None:
        return None
    login = f"{user['login'].removesuffix('[bot]')}[bot]" if user["__typename"] == "Bot" else user["login"]
    return actor({"id": user["databaseId"], "login": login, "type": user["__typename"]})


T = TypeVar("T")
Who = Annotated[Actor | None, BeforeValidator(_actor)]
# GraphQL may give null for an empty list, and gives {} for an entry of a type that was not asked about.
Nodes = Annotated[list[T], BeforeValidator(lambda found: [n for n in (found or {}).get("nodes") or () if n != {}])]
# It gives null for an entry that the App may not see, which this leaves out.
Visible = Annotated[list[T], BeforeValidator(lambda found: list(filter(None, (found or {}).get("nodes") or ())))]

_ACTOR = "fragment actor on Actor { __typename login ... on User { databaseId } ... on Bot { databaseId } }"
_WRITTEN = "body lastEditedAt editor { ...actor }"
_HISTORY = f"""
  createdAt author {{ ...actor }} {_WRITTEN}
  userContentEdits(first: 100) {{ nodes {{ editedAt editor {{ ...actor }} }} }}
"""

# Issues and pull requests have these fields alike, but no interface that holds them all.
_TEXT_AND_EDITS = f"""
  title {_HISTORY}
  timelineItems(last: 100, itemTypes: [RENAMED_TITLE_EVENT]) {{
    nodes {{ ... on RenamedTitleEvent {{ createdAt actor {{ ...actor }} }} }}
  }}
  comments(last: 100) {{ nodes {{ fullDatabaseId lastEditedAt isMinimized }} }}
"""

ITEM = f"""
query Item($owner: String!, $name: String!, $number: Int!) {{
  repository(owner: $owner, name: $name) {{
    databaseId isPrivate defaultBranchRef {{ name }}
    issueOrPullRequest(number: $number) {{
      ... on Issue {{ {_TEXT_AND_EDITS} }}
      ... on PullRequest {{ {_TEXT_AND_EDITS} }}
    }}
  }}
}}
{_ACTOR}"""

_LINK = (
    "fragment link on PullRequest { number body baseRefName repository { nameWithOwner defaultBranchRef { name } } }"
)

CLOSING_PULLS = f"""
query ClosingPulls($owner: String!, $name: String!, $number: Int!, $cursor: String) {{
  repository(owner: $owner, name: $name) {{
    issueOrPullRequest(number: $number) {{
      __typename
      ... on Issue {{
        closedByPullRequestsReferences(first: 100, after: $cursor, includeClosedPrs: true) {{
          pageInfo {{ hasNextPage endCursor }}
          nodes {{ number repository {{ nameWithOwner }} }}
        }}
        mentions: timelineItems(last: 100, itemTypes: [CROSS_REFERENCED_EVENT]) {{
          nodes {{ ... on CrossReferencedEvent {{ source {{ ...link }} }} }}
        }}
      }}
    }}
  }}
}}
{_LINK}"""

_LIFE_EVENTS = {
    "ADDED_TO_MERGE_QUEUE_EVENT": "actor { ...actor }",
    "REMOVED_FROM_MERGE_QUEUE_EVENT": "actor { ...actor } reason",
    "AUTO_MERGE_ENABLED_EVENT": "actor { ...actor }",
    "AUTO_SQUASH_ENABLED_EVENT": "actor { ...actor }",
    "AUTO_REBASE_ENABLED_EVENT": "actor { ...actor }",
    "AUTO_MERGE_DISABLED_EVENT": "actor { ...actor } reason reasonCode",
    "BASE_REF_DELETED_EVENT": "",
    "READY_FOR_REVIEW_EVENT": "",
}
_LIFE_EVENT_FIELDS = " ".join(
    f"... on {kind.title().replace('_', '')} {{ createdAt {fields} }}" for kind, fields in _LIFE_EVENTS.items()
)

PULL = f"""
query Pull($owner: String!, $name: String!, $number: Int!, $cursor: String) {{
  repository(owner: $owner, name: $name) {{
    pullRequest(number: $number) {{
      reviews(first: 100, after: $cursor) {{
        pageInfo {{ hasNextPage endCursor }}
        nodes {{
          fullDatabaseId state submittedAt commit {{ oid }} author {{ ...actor }} {_WRITTEN}
          comments(first: 100) {{
            totalCount nodes {{ fullDatabaseId path startLine line originalStartLine originalLine {_WRITTEN} }}
          }}
        }}
      }}
      mergeable mergeStateStatus isMergeQueueEnabled isCrossRepository additions deletions changedFiles
      url state isDraft createdAt closedAt headRefOid headRefName author {{ ...actor }}
      mergedAt mergedBy {{ ...actor }} mergeCommit {{ oid }}
      events: timelineItems(last: 20, itemTypes: [{", ".join(_LIFE_EVENTS)}]) {{
        nodes {{ __typename {_LIFE_EVENT_FIELDS} }}
      }}
      closingIssuesReferences(first: 100) {{ nodes {{ number repository {{ nameWithOwner }} }} }}
      ...link
    }}
  }}
}}
{_ACTOR}
{_LINK}"""

THREADS = """
query Threads($owner: String!, $name: String!, $number: Int!, $cursor: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $cursor) {
        pageInfo { hasNextPage endCursor }
        nodes { isResolved diffSide comments(first: 100) { nodes { fullDatabaseId } } }
      }
    }
  }
}"""

_RENDERED = "bodyHTML comments(first: 100, after: $cursor) { pageInfo { hasNextPage endCursor } nodes { bodyHTML } }"

RENDERED = f"""
query Rendered($owner: String!, $name: String!, $number: Int!, $cursor: String) {{
  repository(owner: $owner, name: $name) {{
    issueOrPullRequest(number: $number) {{ ... on Issue {{ {_RENDERED} }} ... on PullRequest {{ {_RENDERED} }} }}
  }}
}}"""

_COMMENTS = f"""
  comments(first: 100, after: $cursor) {{
    pageInfo {{ hasNextPage endCursor }}
    nodes {{ fullDatabaseId isMinimized {_HISTORY} }}
  }}
"""

COMMENTS = f"""
query Comments($owner: String!, $name: String!, $number: Int!, $cursor: String) {{
  repository(owner: $owner, name: $name) {{
    issueOrPullRequest(number: $number) {{ ... on Issue {{ {_COMMENTS} }} ... on PullRequest {{ {_COMMENTS} }} }}
  }}
}}
{_ACTOR}"""

OUTLINES_AT_ONCE = 50
_PLACES = range(OUTLINES_AT_ONCE)

OUTLINES = f"""
query Outlines($owner: String!, $name: String!, {", ".join(f"$n{at}: Int!" for at in _PLACES)}) {{
  repository(owner: $owner, name: $name) {{
    {" ".join(f"n{at}: pullRequest(number: $n{at}) {{ ...outline }}" for at in _PLACES)}
  }}
}}
fragment outline on PullRequest {{
  headRefOid mergeable mergeStateStatus isInMergeQueue
  statusCheckRollup {{
    contexts(first: 1) {{ checkRunCountsByState {{ state count }} statusContextCountsByState {{ state count }} }}
  }}
}}"""

NODES = """
query Nodes($ids: [ID!]!) {
  nodes(ids: $ids) {
    __typename
    ... on Repository { nameWithOwner }
    ... on Issue { number repository { nameWithOwner } }
    ... on PullRequest { number repository { nameWithOwner } }
    ... on Label { name repository { nameWithOwner } }
  }
}"""

# The allow-list lets no other document out.
ALL = (ITEM, CLOSING_PULLS, PULL, THREADS, RENDERED, COMMENTS, OUTLINES, NODES)

# Anyone can add an entry to these lists, from a repository that the App cannot see. The gate needs no such entry.
LISTS_OF_LINKS = frozenset({"mentions", "closedByPullRequestsReferences", "closingIssuesReferences"})
