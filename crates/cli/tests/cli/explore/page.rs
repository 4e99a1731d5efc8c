//! The page in a browser.

use std::ops::{Deref, DerefMut};

use serde_json::{Value, json};

use super::server::Server;
use crate::browser::Browser;

/// The job has ended with its last result, and nothing else is going on.
const SETTLED: &str = "$('#result:not(.stale):not([hidden])') && $('#progress').hidden";

/// A test fails if the page's scripts have thrown anything by its end.
pub(super) struct Page(Browser);

impl Page {
    /// `state` is the part of the address after `#`.
    pub(super) fn open(server: &Server, state: &str) -> Self {
        let mut page = Self(Browser::start());
        page.go(server, state);
        page
    }

    pub(super) fn go(&mut self, server: &Server, state: &str) {
        self.call("Page.navigate", json!({"url": format!("http://{}{}#{state}", server.host, server.root)}));
        self.settle(&format!("location.pathname === '{}'", server.root));
    }

    /// Waits for a condition, and for the last result.
    #[track_caller]
    pub(super) fn settle(&mut self, condition: &str) {
        self.wait(&format!("({condition}) && {SETTLED}"));
    }

    /// Types a value into a field, or chooses it from a list.
    #[track_caller]
    pub(super) fn start_change(&mut self, selector: &str, value: &str) {
        self.eval(&format!("$('{selector}').closest('details').open = true"));
        match self.eval(&format!("$('{selector}').tagName")).as_str().expect(selector) {
            "SELECT" => drop(self.eval(&format!(
                "(list => (list.value = '{value}', list.dispatchEvent(new Event('change'))))($('{selector}'))"
            ))),
            _ => self.enter(selector, value),
        }
    }

    #[track_caller]
    pub(super) fn change(&mut self, selector: &str, value: &str) {
        self.start_change(selector, value);
        self.settle("true");
    }

    /// Keeps every forecast from reaching the server, as a slow run does, or lets them through again.
    pub(super) fn hold_runs(&mut self, is_held: bool) {
        let method = if is_held { "Fetch.enable" } else { "Fetch.disable" };
        self.call(method, json!({"patterns": [{"urlPattern": "*/forecast"}]}));
    }

    pub(super) fn value(&mut self, selector: &str) -> String {
        self.eval(&format!("$('{selector}').value")).as_str().expect(selector).to_owned()
    }

    /// Each finding's kind, and what the changes do to it.
    pub(super) fn fates(&mut self) -> Value {
        self.eval("$$('[data-fate]').map(it => `${it.dataset.kind} ${it.dataset.fate}`)")
    }

    pub(super) fn chips(&mut self) -> Value {
        self.eval("$$('.chip').map(it => it.firstChild.textContent + it.querySelector('b').textContent)")
    }

    /// Whether the middle of an element can be seen without scrolling.
    pub(super) fn is_in_sight(&mut self, selector: &str) -> bool {
        let is_on_top =
            "(it, box) => it.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))";
        self.eval(&format!("({is_on_top})($('{selector}'), $('{selector}').getBoundingClientRect())")) == true
    }

    pub(super) fn open_dialog(&mut self) {
        self.click("#export");
        self.wait("$('dialog').open");
    }

    /// What a link saves.
    pub(super) fn download(&mut self, selector: &str) -> String {
        self.eval(&format!("(await fetch($('{selector}').href)).text()")).as_str().expect(selector).to_owned()
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || self.exceptions.is_empty(), "{:?}", self.exceptions);
    }
}

impl Deref for Page {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        &self.0
    }
}

impl DerefMut for Page {
    fn deref_mut(&mut self) -> &mut Browser {
        &mut self.0
    }
}
