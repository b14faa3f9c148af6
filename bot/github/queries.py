"""The GraphQL queries, for what REST does not tell: who edited a text, and which pull request closes an issue."""

_ACTOR = """
fragment actor on Actor {
  __typename
  login
  ... on User { databaseId }
  ... on Bot { databaseId }
}
"""

# Issues and pull requests have these fields alike, but no interface that holds them all.
_TEXT_AND_EDITS = """
        title
        body
        createdAt
        lastEditedAt
        author { ...actor }
        editor { ...actor }
        userContentEdits(first: 100) { nodes { editedAt editor { ...actor } } }
        timelineItems(last: 100, itemTypes: [RENAMED_TITLE_EVENT]) {
          nodes { ... on RenamedTitleEvent { createdAt actor { ...actor } } }
        }
        comments(last: 100) { nodes { fullDatabaseId lastEditedAt } }
"""

ITEM = f"""
query Item($owner: String!, $name: String!, $number: Int!) {{
  repository(owner: $owner, name: $name) {{
    databaseId
    issueOrPullRequest(number: $number) {{
      ... on Issue {{ {_TEXT_AND_EDITS} }}
      ... on PullRequest {{ {_TEXT_AND_EDITS} }}
    }}
  }}
}}
{_ACTOR}"""

CLOSING_PULLS = """
query ClosingPulls($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    issueOrPullRequest(number: $number) {
      __typename
      ... on Issue {
        closedByPullRequestsReferences(first: 100, after: $after, includeClosedPrs: true) {
          pageInfo { hasNextPage endCursor }
          nodes { number repository { nameWithOwner } }
        }
      }
    }
  }
}
"""

PULL = (
    """
query Pull($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    nameWithOwner
    pullRequest(number: $number) {
      url
      state
      isDraft
      createdAt
      mergedAt
      headRefOid
      headRefName
      author { ...actor }
      mergedBy { ...actor }
      closingIssuesReferences(first: 100) { nodes { number repository { nameWithOwner } } }
      reviews(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes {
          fullDatabaseId
          state
          submittedAt
          body
          lastEditedAt
          commit { oid }
          author { ...actor }
          editor { ...actor }
          comments(first: 100) {
            totalCount
            nodes { path line originalLine body lastEditedAt editor { ...actor } }
          }
        }
      }
    }
  }
}
"""
    + _ACTOR
)

ALL = (ITEM, CLOSING_PULLS, PULL)  # the allow-list lets no other document out
