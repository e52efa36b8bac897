"""Drives the web page in headless Chromium. tests/it/web.rs starts the daemon, and sends the plan on standard input."""

import json
import os
import shutil
import sys

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

plan = json.load(sys.stdin)
options = webdriver.ChromeOptions()
options.binary_location = shutil.which("chromium")
options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
for (
    flag
) in "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update".split():
    options.add_argument(f"--{flag}")
if os.geteuid() == 0:
    options.add_argument("--no-sandbox")


def text(selector="body"):
    return browser.find_element(By.CSS_SELECTOR, selector).text


def leading_to_a_new_page(action):
    browser.execute_script("window.isOld = true")
    action()
    WebDriverWait(browser, 30, 0.05).until(
        lambda _: browser.execute_script("return !window.isOld && document.readyState == 'complete'")
    )
    assert not browser.find_elements(By.TAG_NAME, "img") and "run" not in browser.title, "markup did not stay text"
    assert " ".join(plan["secret"].split()[:2]) not in browser.page_source, "a quarantined text is shown"


def visit(page):
    leading_to_a_new_page(lambda: browser.get(f"http://{plan['address']}{page}"))


def submit(field, value):
    browser.find_element(By.NAME, field).clear()
    browser.find_element(By.NAME, field).send_keys(value)
    leading_to_a_new_page(browser.find_element(By.CSS_SELECTOR, "main button").click)


def press(key):
    leading_to_a_new_page(webdriver.ActionChains(browser).send_keys(key).perform)


# With the driver named, Selenium does not go looking for one on the network.
with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
    visit("/")
    submit("token", plan["token"])
    assert "Ingest rate" in text()

    with_markup = []
    for page in plan["pages"]:
        visit(f"/ui{page}")
        with_markup += [page] * (plan["markup"] in text())
    assert {"/snapshots/s", "/evals/quiz", "/policies", "/review"} <= set(with_markup), with_markup

    visit("/ui/check")
    submit("text", plan["secret"])
    assert "Contaminated" in text("#verdict")
    submit("text", "</textarea>" + plan["markup"] + plan["copy"])
    assert "Clean" in text("#verdict") and f"near duplicate of {plan['markup']}" in text("#verdict")

    visit("/ui/review")
    assert "%" not in text("#rates tr + tr") and plan["markup"][1:-2] in text(".pair")
    assert browser.find_elements(By.CSS_SELECTOR, ".pair del, .pair ins"), "no difference is marked"
    press("a")
    assert "100.0% of 1" in text("#rates")
    press("b")
    press("d")
    assert " 0.0% of 1" in text("#rates")
    press("s")
    while "No pair is waiting" not in text():
        press("a")
    assert "75.0% of 4" in text("#rates")
    assert browser.get_log("browser") == [], "a page asked for something that it may not have"
