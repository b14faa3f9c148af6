"""The small project of the real night: a web server whose test needs an ignored `.env` and a port of its own."""

PAGES = ("about", "contact", "prices", "terms")
UNWRITTEN = "To be written."
IGNORED_FILES = {".env": "SHOP=Walrus Supplies\n"}

_SERVER = """\
const fs = require("node:fs");
const http = require("node:http");

const shop = fs.readFileSync(".env", "utf8").match(/^SHOP=(.*)$/m)[1];

module.exports = http.createServer((request, response) => {
  response.end(`${shop}: ${fs.readFileSync(`pages${request.url}.txt`, "utf8")}`);
});
"""

_TEST = """\
const assert = require("node:assert");
const { once } = require("node:events");
const server = require("./server");

async function main(page) {
  await once(server.listen(process.env.PORT ?? 3000, "127.0.0.1"), "listening");
  const text = await (await fetch(`http://127.0.0.1:${server.address().port}/${page}`)).text();
  assert.equal(text, `Walrus Supplies: This is the ${page} page.\\n`);
  console.log(`1 test passed on port ${process.env.PORT}`);
  process.exit();
}

main(process.argv[2]);
"""

FILES = {
    ".gitignore": ".env\n",
    ".worktreeinclude": ".env\n",
    "server.js": _SERVER,
    "test.js": _TEST,
    **{f"pages/{page}.txt": f"{UNWRITTEN}\n" for page in PAGES},
}


def write_page(page):
    """Return the text that makes a page's test pass."""
    return f"This is the {page} page."
