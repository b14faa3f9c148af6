def test_an_agent_pushes_and_opens_its_pull_request(hosted):
    with hosted.guard() as agent:
        commit = agent.commit("flag.py", "FLAG = 1\n")
        agent.ok("git push -u origin HEAD")
        agent.refused("git push origin HEAD:main")
        agent.ok("git fetch origin")
        agent.ok(f"gh pr create --title Flag --body 'Closes #{agent.number}'")
        agent.ok(f"gh issue comment {agent.number} --body Hi")
        agent.refused("gh pr merge --merge")
        assert hosted.github.branches("octo-owner/app")[agent.branch] == commit
