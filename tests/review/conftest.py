import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.database import config_file

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def program(name):
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not found:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"This test needs {name} on PATH.")
    return found


@pytest.fixture
def iqr(tmp_path):
    return config_file(tmp_path, detection_method="iqr")


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium-browser") or program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def nginx():
    return program("nginx")
