use super::{cluster, fields, parse};
use crate::api::Window;
use crate::resolve::validate_cluster;

fn is_open(window: &str, at: &str) -> bool {
    parse::<Window>(window).is_open(at.parse().unwrap())
}

#[test]
fn a_window_is_open_from_its_start_until_its_end() {
    let window = "schedule: '0 22 * * sat', duration: 4h";
    assert!(!is_open(window, "2026-01-03T21:59:59Z"));
    assert!(is_open(window, "2026-01-03T22:00:00Z"));
    assert!(is_open(window, "2026-01-04T01:59:59Z"));
    assert!(!is_open(window, "2026-01-04T02:00:00Z"));
    assert!(!is_open(window, "2026-01-04T22:30:00Z"));
}

#[test]
fn a_window_keeps_to_local_time_across_daylight_saving() {
    let window = "schedule: '0 4 * * *', duration: 1h, timeZone: Europe/Berlin";
    assert!(is_open(window, "2026-03-28T03:30:00Z"));
    assert!(is_open(window, "2026-03-29T02:30:00Z"));
    assert!(!is_open(window, "2026-03-29T03:30:00Z"));
    assert!(!is_open(window, "2026-10-25T02:30:00Z"));
    assert!(is_open(window, "2026-10-25T03:30:00Z"));
}

#[test]
fn no_start_is_missed_when_the_clocks_skip_or_repeat_it() {
    let window: Window = parse("schedule: '30 2 * * *', duration: 10m, timeZone: Europe/Berlin");
    let next = |after: &str| window.next_opening(after.parse().unwrap()).unwrap().to_string();
    assert_eq!(next("2026-03-28T12:00:00Z"), "2026-03-29T01:00:00Z");
    assert_eq!(next("2026-03-29T01:00:00Z"), "2026-03-30T00:30:00Z");
    assert_eq!(next("2026-10-24T12:00:00Z"), "2026-10-25T00:30:00Z");
    assert!(next("2026-10-25T01:10:00Z").as_str() > "2026-10-25T01:10:00Z");
}

#[test]
fn a_window_that_does_not_parse_is_refused_and_never_opens() {
    for (window, field) in [
        ("schedule: weekends, duration: 24h", "schedule"),
        ("schedule: '', duration: 24h", "schedule"),
        ("schedule: '* * * * * *', duration: 24h", "schedule"),
        ("schedule: '61 * * * *', duration: 24h", "schedule"),
        ("schedule: '*/0 * * * *', duration: 24h", "schedule"),
        ("schedule: '0 0 31 2 *', duration: 24h", "schedule"),
        ("schedule: '* * * * *', duration: 0h", "duration"),
        ("schedule: '* * * * *', duration: soon", "duration"),
        ("schedule: '* * * * *', duration: 24h, timeZone: Berlin", "timeZone"),
    ] {
        let errors = validate_cluster(&cluster(&format!("disruption: {{windows: [{{{window}}}]}}")));
        assert_eq!(fields(&errors), [format!("spec.disruption.windows[0].{field}")], "{window}");
        assert!(!is_open(window, "2026-01-03T12:00:00Z"), "{window}");
    }
}

#[test]
fn freezes_and_releases_that_cannot_work_are_refused() {
    for (spec, field) in [
        ("disruption: {freezes: [{from: '2026-11-25', until: '2026-12-01T00:00:00Z'}]}", "disruption.freezes[0].from"),
        (
            "disruption: {freezes: [{from: '2026-12-01T00:00Z', until: '2026-11-01T00:00Z'}]}",
            "disruption.freezes[0].until",
        ),
        ("releases: {soak: 2d}", "releases.soak"),
        ("releases: {minAge: 2w}", "releases.minAge"),
        ("releases: {blocked: [latest]}", "releases.blocked[0]"),
    ] {
        assert_eq!(fields(&validate_cluster(&cluster(spec))), [format!("spec.{field}")], "{spec}");
    }
}

#[test]
fn a_cycle_of_clusters_is_refused_in_each_of_them_and_in_no_other() {
    let after = |name: &str, earlier: &str| {
        let mut cluster = cluster(&format!("releases: {{after: {{matchLabels: {{env: {earlier}}}}}}}"));
        cluster.metadata.name = Some(name.to_owned());
        cluster.metadata.labels = Some([("env".to_owned(), name.to_owned())].into());
        cluster
    };
    let all = [after("a", "c"), after("b", "a"), after("c", "b"), after("d", "c"), after("e", "e")];
    let all: Vec<_> = all.iter().collect();
    let problems: Vec<_> = all.iter().map(|it| crate::resolve::check_release_order(it, &all).err()).collect();
    assert_eq!(problems.iter().map(Option::is_some).collect::<Vec<_>>(), [true, true, true, false, true]);
    assert!(problems[0].as_ref().unwrap().problem.ends_with("a after c after b after a"));
}

#[test]
fn a_default_that_is_skipped_for_a_group_is_named() {
    let cluster = cluster("defaults: {nodeGroup: {releaseVersion: 1.34.1-20260114}}");
    let skipped = |spec| crate::resolve::skipped_defaults(&super::object(crate::api::Kind::NodeGroup, spec), &cluster);
    assert!(skipped("instanceTypes: [m6g.large]")[0].starts_with("releaseVersion: "));
    assert!(skipped("instanceTypes: [m5.large]").is_empty());
    assert!(skipped("instanceTypes: [m6g.large], omitDefaults: [releaseVersion]").is_empty());
}
