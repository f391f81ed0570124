import pytest


@pytest.fixture
def show(browser):
    """Opens a file. Afterwards the page must have made no request and raised no error."""
    context = browser.new_context(offline=True, viewport={"width": 1300, "height": 900})
    page = context.new_page()
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda r: r.is_navigation_request() or trouble.append(r.url))

    def open_file(path, fragment=""):
        page.goto(f"{path.as_uri()}#{fragment}")
        return page

    yield open_file
    context.close()
    assert trouble == []
