import subprocess
import uuid

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

from tests.support.project import ScrapyProject, remove_proxy_variables  # noqa: E402
from tests.support.servers import run_mongo_server, run_redis_server  # noqa: E402
from tests.support.site import StubSite  # noqa: E402

remove_proxy_variables()
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def serve():
    """A function that starts a StubSite, which is stopped after the test."""
    sites = []

    def start_site(pages, **options):
        sites.append(StubSite(pages, **options))
        return sites[-1]

    yield start_site
    for site in sites:
        site.stop()


@pytest.fixture
def certificate(tmp_path):
    path = tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost".split()  # noqa: SIM905
    subprocess.run([*command, "-keyout", path, "-out", path], check=True, capture_output=True)
    return path


@pytest.fixture
def new_project(tmp_path):
    """A function that creates a ScrapyProject with the given environment variables."""
    projects = []

    def create_project(**environment):
        projects.append(ScrapyProject(tmp_path / f"project{len(projects)}", **environment))
        return projects[-1]

    yield create_project
    for project in projects:
        project.close()


@pytest.fixture
def project(new_project):
    return new_project()


@pytest.fixture
def redis():
    with run_redis_server() as server:
        yield server


@pytest.fixture(scope="session")
def mongo():
    with run_mongo_server() as server:
        yield server


@pytest.fixture
def mongo_uri(mongo):
    return f"{mongo.url}/test{uuid.uuid4().hex}"


@pytest.fixture(params=["files", "redis+mongo"])
def backend_project(request, new_project):
    """A project on each backend. Indirect parametrization may select `redis` or `mongo` alone."""
    environment = {}
    if "redis" in request.param:
        environment["REDIS_URL"] = request.getfixturevalue("redis").url
    if "mongo" in request.param:
        environment["MONGO_URI"] = request.getfixturevalue("mongo_uri")
    return new_project(**environment)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Run all MongoDB tests in one xdist worker, because the server is slow to start."""
    for item in items:
        if "mongo" in item.fixturenames or "mongo" in item.name.partition("[")[2]:
            item.add_marker(pytest.mark.xdist_group("mongo"))
