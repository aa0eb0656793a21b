"""Opens a file in headless Chromium, which has no network."""

import json
import os
import shutil
from contextlib import contextmanager

from support import missing, require

_FLAGS = [
    "--headless",
    "--window-size=1200,900",
    "--use-angle=swiftshader",  # WebGL is drawn on the CPU, since a test machine may have no GPU.
    "--enable-unsafe-swiftshader",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
]


@contextmanager
def chromium():
    """Yields Selenium's driver of a new browser."""
    require("selenium")
    from selenium import webdriver

    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        missing("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in _FLAGS:
        options.add_argument(flag)
    if os.geteuid() == 0:  # Chromium's sandbox refuses to start as root.
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


def requests(session):
    """Returns the addresses that pages have asked for since the last call."""
    events = [json.loads(entry["message"])["message"] for entry in session.get_log("performance")]
    sent = [event for event in events if event["method"] == "Network.requestWillBeSent"]
    return [event["params"]["request"]["url"] for event in sent]
