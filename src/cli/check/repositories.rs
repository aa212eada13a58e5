//! Which repository reaches which objects.

use super::findings::{Findings, table, warning};
use crate::{
    config::{Config, Pick},
    model::View,
    route::{self, mapping::Row},
};
use std::mem::take;

pub fn check<'a>(config: &'a Config, view: &'a View, found: &mut Findings) -> Vec<Row<'a>> {
    for (repository, selectors) in &config.repositories {
        for selector in selectors {
            if !route::select(selector, view).is_empty() {
                continue;
            }
            match selector.pick {
                Pick::Name(_) => found.in_cluster(&format!(
                    "{repository}: {selector} does not exist in a watched namespace"
                )),
                Pick::Labels(_) => warning(&format!("{repository}: {selector} matches nothing")),
            }
        }
    }

    let names = route::repositories(config, view).into_iter();
    let rows: Vec<Row> = names.map(|name| Row::new(name, config, view)).collect();
    for row in rows.iter().filter(|row| row.hosts.len() > 1) {
        let repository = row.repository;
        let hosts = Vec::from_iter(row.hosts.iter().copied()).join(", ");
        warning(&format!(
            "{repository} is on several git hosts ({hosts}): if those are different servers, \
             give each sender its `hosts`, or send --git-host"
        ));
    }
    rows
}

pub fn print(rows: &[Row], view: &View) {
    let mut lines = Vec::new();
    for row in rows {
        let mut objects: Vec<String> = row.objects(view).collect();
        if objects.is_empty() {
            objects.push("nothing".into());
        }
        // Only a repository's first line has these.
        let mut name = row.repository.to_string();
        let mut found = String::from(if row.listed { "listed" } else { "discovered" });
        for object in objects {
            lines.push([take(&mut name), take(&mut found), object]);
        }
    }
    table(["REPOSITORY", "FOUND", "OBJECTS"], &lines);
}
