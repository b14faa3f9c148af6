name: Coordinator
