"""cgit, which shows each file, log and diff again for every commit."""

from contextlib import contextmanager

from tests.sites.base import RealSite, dump_files, run_command, write_files
from tests.sites.content import generate_articles
from tests.sites.servers import run_nginx, run_socket_server

_CONFIG = """css=/cgit.css
logo=/cgit.png
virtual-root=/
repo.url=manual
repo.path={}/repository/.git
repo.desc=A generated manual
"""
_LOCATIONS = """
location / {{ try_files $uri @cgit; }}
location @cgit {{
    fastcgi_param SCRIPT_FILENAME /usr/lib/cgit/cgit.cgi;
    fastcgi_param PATH_INFO $uri;
    fastcgi_param QUERY_STRING $args;
    fastcgi_param REQUEST_METHOD $request_method;
    fastcgi_param HTTP_HOST $http_host;
    fastcgi_pass unix:{};
}}
"""


def _run_git(directory, *arguments, date="2024-01-01T12:00:00Z"):
    identity = ["-c", "user.name=Author", "-c", "user.email=author@example.test"]
    dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    return run_command(
        "git", *identity, *arguments, cwd=directory, GIT_CONFIG_GLOBAL="/dev/null", **dates
    )


class Cgit(RealSite):
    name = "cgit"
    port = 8008
    content_selector = "table.list, table.blob, .commit-subject, .commit-msg, table.diff"
    debian_packages = ("nginx-light", "cgit", "fcgiwrap", "git")

    def seed(self, directory):
        (repository := directory / "data/repository").mkdir(parents=True)
        _run_git(repository, "init", "--initial-branch=master")
        for day, article in enumerate(generate_articles(12), 1):
            text = article.format_markdown("{}.md")
            write_files(repository, {f"{article.category}/{article.slug}.md": text})
            _run_git(repository, "add", ".")
            message = f"Add {article.title}\n\n{article.summary}"
            _run_git(repository, "commit", "-m", message, date=f"2024-01-{day:02}T12:00:00Z")

    @contextmanager
    def run_servers(self):
        socket_path, config = self.data_directory / "cgi.sock", self.data_directory / "cgitrc"
        config.write_text(_CONFIG.format(self.data_directory))
        command = ["fcgiwrap", "-c", 3, "-s", f"unix:{socket_path}"]
        with (
            run_socket_server(command, socket_path, CGIT_CONFIG=config),
            run_nginx(self, "/usr/share/cgit", _LOCATIONS.format(socket_path)),
        ):
            yield

    def list_pages(self):
        repository = self.data_directory / "repository"
        commit_ids = _run_git(repository, "rev-list", "HEAD").split()
        paths = _run_git(repository, "ls-tree", "-r", "-t", "--name-only", "HEAD").split()
        return [
            "/",
            *(f"/manual/{view}" for view in ("", "refs/", "log/", "tree/")),
            *(f"/manual/commit/?id={commit_id}" for commit_id in commit_ids),
            # The tree of the first commit in the list, HEAD, is `/manual/tree/`.
            *(f"/manual/tree/?id={commit_id}" for commit_id in commit_ids[1:]),
            *(f"/manual/{view}/{path}" for view in ("tree", "log") for path in paths),
        ]

    def dump_data(self):
        return dump_files(self.data_directory / "repository")

    def get_crawl_arguments(self):
        # Every page has `<meta name="robots" content="index, nofollow">`.
        return {"follow_nofollow": "true"}
