"""Starts the system's own browsers, with their background traffic turned off."""

import os
import shutil

import pytest

from support.lab import need

DESKTOP = {"width": 1400, "height": 1300}
PHONE = {"width": 390, "height": 844}
at_both_widths = pytest.mark.parametrize(
    "screen",
    [pytest.param(DESKTOP, id="desktop"), pytest.param(PHONE, id="phone", marks=pytest.mark.slow)],
)
# For a test of what a recording puts into the page, which any browser would only repeat.
in_one_browser = pytest.mark.parametrize("browser", ["chromium"], indirect=True)

_CHROMIUM = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# Playwright turns off updates, telemetry and safe browsing by itself.
_FIREFOX = {
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "browser.topsites.contile.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.blocklist.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    # Spare processes only cost time here.
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtab.preload": False,
}


def launch(driver, name):
    if name == "chromium":
        need("chromium")
        return driver.chromium.launch(executable_path=shutil.which("chromium"), args=_CHROMIUM)
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        need("firefox-esr")
    return driver.firefox.launch(
        channel="moz-firefox",  # WebDriver BiDi, which needs no patched build
        executable_path=path,
        firefox_user_prefs=_FIREFOX,
        # Without this, a release build ignores `services.settings.server`.
        env={**os.environ, "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},
    )
