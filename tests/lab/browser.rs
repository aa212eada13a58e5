//! A real browser, which can reach nothing but loopback. It is driven over its DevTools pipe.

use super::{Scratch, on_path, run, until};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use std::{
    env,
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
};

const FLAGS: [&str; 11] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scheme {
    Light,
    Dark,
}

/// One tab. Chromium ends by itself when its pipe closes.
pub struct Browser {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    session: Option<Value>,
    last_id: u64,
    _profile: Scratch,
}

impl Browser {
    pub fn start() -> Self {
        let program = match env::var_os("CHROMIUM") {
            Some(program) => program.into(),
            None => on_path("chromium").expect("chromium is missing: run `make setup`"),
        };
        let profile = Scratch::new();
        // It reads from descriptor 3, and writes to 4.
        let mut command = Command::new("sh");
        command.args([
            "-c",
            r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#,
            "sh",
        ]);
        command.arg(program).args(FLAGS);
        command.arg(format!("--user-data-dir={}", profile.display()));
        // Chromium does not start as root with its sandbox.
        if run(Command::new("id").arg("-u")).ok() == "0" {
            command.arg("--no-sandbox");
        }
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        let mut browser = Self {
            input: child.stdin.take().unwrap(),
            output: BufReader::new(child.stdout.take().unwrap()),
            child,
            session: None,
            last_id: 0,
            _profile: profile,
        };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let tab = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", tab)["sessionId"].take());
        let focus = json!({"enabled": true});
        browser.call("Emulation.setFocusEmulationEnabled", focus);
        browser.set_screen(1100, Scheme::Light);
        browser
    }

    /// The method's result, or null if it has failed.
    fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut message = json!({"id": self.last_id, "method": method, "params": params});
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        write!(self.input, "{message}\0").unwrap();
        loop {
            let mut bytes = Vec::new();
            self.output.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "the browser has ended");
            let mut answer: Value = serde_json::from_slice(&bytes).unwrap();
            if answer["id"] == self.last_id {
                return answer["result"].take();
            }
        }
    }

    pub fn set_screen(&mut self, width: u32, scheme: Scheme) {
        let size = json!({"width": width, "height": 300, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
        let value = format!("{scheme:?}").to_lowercase();
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": value}]});
        self.call("Emulation.setEmulatedMedia", features);
    }

    pub fn disable_scripts(&mut self) {
        let disabled = json!({"value": true});
        self.call("Emulation.setScriptExecutionDisabled", disabled);
    }

    pub fn open(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
        self.until(&format!(
            "location.href == {url:?} && document.readyState == 'complete'"
        ));
    }

    /// The value of an expression in the page. It is null while another page loads.
    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true});
        let mut result = self.call("Runtime.evaluate", params);
        assert!(
            result["exceptionDetails"].is_null(),
            "{expression}: {result}"
        );
        result["result"]["value"].take()
    }

    #[track_caller]
    pub fn until(&mut self, expression: &str) {
        until(expression, || self.eval(expression) == true);
    }

    /// The page as it stands now.
    pub fn html(&mut self) -> String {
        let html = self.eval("document.documentElement.outerHTML");
        html.as_str().unwrap().to_owned()
    }

    pub fn press_tab(&mut self) {
        self.press(json!({"key": "Tab", "windowsVirtualKeyCode": 9}));
    }

    pub fn press_enter(&mut self) {
        self.press(json!({"key": "Enter", "windowsVirtualKeyCode": 13, "text": "\r"}));
    }

    pub fn type_text(&mut self, text: &str) {
        for letter in text.chars() {
            self.press(json!({"key": letter, "text": letter}));
        }
    }

    fn press(&mut self, mut key: Value) {
        for event in ["keyDown", "keyUp"] {
            key["type"] = event.into();
            self.call("Input.dispatchKeyEvent", key.clone());
        }
    }

    /// Saves the top of the page, of at most this height.
    pub fn save_picture(&mut self, file: &str, height: u32) {
        let whole = "Math.ceil(document.documentElement.getBoundingClientRect().height)";
        let height = self.eval(&format!("Math.min({height}, {whole})"));
        let width = self.eval("innerWidth");
        let clip = json!({"x": 0, "y": 0, "width": width, "height": height, "scale": 1});
        let params = json!({"clip": clip, "captureBeyondViewport": true});
        let picture = self.call("Page.captureScreenshot", params);
        let bytes = BASE64_STANDARD.decode(picture["data"].as_str().unwrap());
        std::fs::write(file, bytes.unwrap()).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
