"""The MCP door: the API's operations as tools."""
