"""What holds when each check of the gate passes."""

MEANINGS = {
    "repository": "The item is open, in a repository of the policy",
    "label": "An authorizing label is on it",
    "approver": "An approver added that label",
    "github": "GitHub could be read",
    "cover": "The approval covers this text, agent and actions",
    "hold": "Nothing holds it",
    "dependencies": "Its dependencies are verified or waived",
    "once": "It has not been typed before",
    "item": "No earlier work on the item is under way",
    "audit": "The audit log is sound",
    "session": "The agent is there, in the drafted session",
    "merge": "The agent would not merge its own work",
    "workspace": "The agent's checkout is fit for it",
    "agent": "The agent is idle and free",
}
