//! The pages as someone uses them: by keyboard, while they change, on a small screen and in the dark.

use super::{Page, page_of, take_pictures};
use crate::lab::*;
use serde_json::json;

const FOCUSED_LINK: &str = "document.activeElement.getAttribute('href')";

/// Whatever lies beyond the screen's edge, and each label of the axis that runs into the next.
const CROWDED: &str = "(() => {
  const box = (element) => element.getBoundingClientRect();
  const labels = [...document.querySelectorAll('.axis text')].filter((it) => box(it).width > 0);
  return [
    ...[...document.querySelectorAll('body *')].filter((it) => box(it).right > innerWidth),
    ...labels.slice(1).filter((it, before) => box(it).left < box(labels[before]).right + 4),
  ].map((it) => it.outerHTML.slice(0, 100));
})()";

/// The texts whose contrast with what lies behind them is under 4.5, by WCAG's formula.
const FAINT: &str = "(() => {
  const pen = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
  const paint = (colour) => { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); };
  const linear = (value) => value <= 10 ? value / 3294 : ((value / 255 + 0.055) / 1.055) ** 2.4;
  const lightness = () => {
    const [red, green, blue] = [...pen.getImageData(0, 0, 1, 1).data].map(linear);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const behind = (element) => {
    if (element.parentElement) behind(element.parentElement);
    paint(getComputedStyle(element).backgroundColor);
  };
  const hasText = (it) => [...it.childNodes].some((node) => node.nodeType == 3 && node.data.trim());
  return [...document.querySelectorAll('body *:not(svg *)')].filter(hasText).filter((element) => {
    behind(element);
    const ground = lightness();
    paint(getComputedStyle(element).color);
    return Math.max(ground / lightness(), lightness() / ground) < 4.5;
  }).map((it) => it.outerHTML.slice(0, 100));
})()";

#[track_caller]
fn tab_to(browser: &mut Browser, selector: &str) {
    for _ in 0..50 {
        browser.press_tab();
        if browser.eval(&format!("document.activeElement.matches({selector:?})")) == true {
            let outline = browser.eval("getComputedStyle(document.activeElement).outlineStyle");
            return assert_ne!(outline, "none", "the focus on {selector} does not show");
        }
    }
    panic!("the keyboard does not get to {selector}");
}

fn until_shown(browser: &mut Browser, text: &str) {
    browser.until(&format!("document.body?.textContent.includes({text:?})"));
}

/// Hastens the next update, as coming back to the tab does.
fn until_updated(browser: &mut Browser, text: &str) {
    browser.until(&format!(
        "document.dispatchEvent(new Event('visibilitychange')),
         document.body.textContent.includes({text:?})"
    ));
}

#[test]
fn an_update_keeps_what_is_typed_focused_unfolded_or_selected_and_says_when_it_cannot_come() {
    let scene = Scene::new("typing");
    scene.app(&[]);
    let mut bridge = scene.bridge();
    let post = |repository: &str| bridge.post(json!({"repository": repository}));
    let oldest = post("oldest");
    for _ in 0..8 {
        post("filler");
    }
    let mut browser = Browser::start();
    browser.open(&bridge.page_url("/"));

    tab_to(&mut browser, "input[name=repository]");
    browser.type_text("plat");
    post("while-typing");
    until_updated(&mut browser, "while-typing");
    browser.type_text("form");
    assert_eq!(browser.eval("document.activeElement.value"), "platform");

    tab_to(&mut browser, "#more-pushes summary");
    browser.press_enter();
    let link = page_of(&oldest)[1..].to_owned();
    tab_to(&mut browser, &format!("a[href='{link}']"));
    post("while-tabbing");
    until_updated(&mut browser, "while-tabbing");
    assert_eq!(browser.eval(FOCUSED_LINK), link);
    assert_eq!(
        browser.eval("document.querySelector('#more-pushes').open"),
        true
    );

    browser.eval("getSelection().selectAllChildren(document.querySelector('#pushes b'))");
    post("while-selecting");
    until_updated(&mut browser, "not updated while text is selected");
    assert_eq!(browser.eval("String(getSelection())"), "while-tabbing");

    bridge.process.kill();
    until_updated(&mut browser, "may be out of date");
}

#[test]
fn a_failing_pod_is_found_by_keyboard_without_scripts_and_can_be_read_on_any_screen() {
    let cluster = Cluster::shared_with_workloads();
    // A namespace with a plain name, for the pictures.
    cluster.apply("Namespace", "", "shop", json!({}));
    let platform = Platform::at(Scene::at(cluster, "shop"), "team/platform");
    let web = |tag: &str| Manifest::workload("Deployment", "web", &format!("shop:{tag}"));
    platform.put(&web("1"));
    platform.deploy();
    let bridge = platform
        .scene
        .bridge_with("workloads: {settle: 1s, patience: 4s}");
    platform.put(&web("2"));
    platform.push_and_wait(&bridge).expect_outcome("applied");

    // With its script, the page follows the commit to its end.
    let mut browser = Browser::start();
    platform.put(&web("3-crash"));
    let mut wait = platform.push_and_hold(&bridge);
    let commit = platform.repo.head();
    let path = format!("/commits/{commit}");
    until("the fetch", || bridge.admin(&path).status == 200);
    browser.open(&bridge.page_url(&path));
    browser.until("document.title.startsWith('failed · team/platform main@')");
    let push = Reply::read(&mut wait).unwrap().expect_outcome("failed");
    take_pictures(&mut browser, &bridge, &path, "commit", 1000);

    browser.disable_scripts();
    browser.open(&bridge.page_url("/"));
    tab_to(&mut browser, "input[name=repository]");
    browser.type_text("platform");
    browser.press_enter();
    until_shown(&mut browser, "Show all");
    tab_to(&mut browser, "a.chip.failed");
    browser.press_enter();
    until_shown(&mut browser, "What to do next");
    Page(browser.html()).expect(&[
        "Deployment shop/web has failed",
        "exit code 3",
        "the old version still serves",
        "kubectl -n shop logs web-",
    ]);

    for path in ["/", &path, &page_of(&push), "/commits/0123456"] {
        browser.open(&bridge.page_url(path));
        for scheme in [Scheme::Light, Scheme::Dark] {
            browser.set_screen(320, scheme);
            assert_eq!(browser.eval(CROWDED), json!([]), "{path}");
            assert_eq!(browser.eval(FAINT), json!([]), "{path} {scheme:?}");
        }
        let ground = browser.eval("getComputedStyle(document.body).backgroundColor");
        assert_eq!(ground, "rgb(15, 19, 24)");
    }
}
