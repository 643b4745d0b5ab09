import shutil
import subprocess
import sys
from zipfile import ZipFile

from tests.support.project import ROOT, get_clean_environment

SCRIPTED_PAGE = "<body><script>document.write('<title>Drawn</title><a href=/gone>On</a>')</script>"


def test_a_wheel_crawls_renders_and_reports_in_an_empty_directory(tmp_path, serve):
    source, target, directory = (tmp_path / name for name in ("source", "installed", "empty"))
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "crawlers", source / "crawlers", ignore=ignored)
    files = {str(path.relative_to(source)) for path in source.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)

    def run_pip(command, *arguments):
        flags = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation")
        subprocess.run([sys.executable, "-m", "pip", command, *flags, *arguments], check=True)

    run_pip("wheel", "--wheel-dir", tmp_path, source)
    (wheel,) = tmp_path.glob("*.whl")
    with ZipFile(wheel) as archive:
        assert files - {*archive.namelist()} == set()
    run_pip("install", "--target", target, wheel)

    directory.mkdir()
    environment = get_clean_environment() | {"PYTHONPATH": str(target)}
    url = serve({"/": SCRIPTED_PAGE}).url
    for command in (f"crawl site -a url={url} -O pages.jl", "report -o report.html"):
        program = target / "bin/crawlers"
        subprocess.run([program, *command.split()], cwd=directory, env=environment, check=True)
    assert "Drawn" in (pages := (directory / "pages.jl").read_text()) and "/gone" in pages
    assert "broken_links" in (directory / "report.html").read_text()
