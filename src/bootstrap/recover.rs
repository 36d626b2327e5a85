//! Turns user data that anyone may have written into the fields of `bootstrap` that do the same.
//!
//! What drover writes by itself is taken out: the cluster's address and certificate, labels and taints.

use serde_json::{Map, Value};

use super::mime::{self, Part};
use super::{Join, Registration, al2, al2023, bottlerocket, inspect, script, words};
use crate::api::{Bootstrap, ClusterInfo, Os};

#[derive(Debug, Default, PartialEq)]
pub struct Recovered {
    pub bootstrap: Bootstrap,
    /// What no field can hold. None of these quotes the user data, which may hold secrets.
    pub left_out: Vec<String>,
}

/// Without the cluster, a DNS address is kept even where it is the one that drover would give.
pub fn recover(user_data: &str, os: Os, cluster: Option<&ClusterInfo>) -> Recovered {
    let default_dns = cluster.map(|cluster| Join::of(cluster).dns_address().to_string());
    let mut reader = Reader { default_dns, recovered: Recovered::default() };
    if user_data.len() > inspect::MAX_INSPECTED_BYTES {
        reader.leave_out("all of it, since it is too large for a launch template unless it is compressed");
        return reader.recovered;
    }
    match os {
        Os::Bottlerocket => reader.settings(user_data),
        Os::Windows => reader.powershell(user_data),
        Os::Al2 | Os::Al2023 => {
            let whole = || vec![Part { content_type: mime::NODE_CONFIG.to_owned(), body: user_data.to_owned() }];
            mime::read(user_data).unwrap_or_else(whole).iter().for_each(|part| reader.part(part));
            reader.tidy_node_config();
        }
    }
    reader.recovered
}

struct Reader {
    default_dns: Option<String>,
    recovered: Recovered,
}

impl Reader {
    fn leave_out(&mut self, what: impl Into<String>) {
        self.recovered.left_out.push(what.into());
    }

    fn settings(&mut self, text: &str) {
        match bottlerocket::own_settings(text, self.default_dns.as_deref()) {
            Ok(settings) => self.recovered.bootstrap.bottlerocket = settings,
            Err(_) => self.leave_out("all of it, since it cannot be read as Bottlerocket's settings"),
        }
    }

    fn powershell(&mut self, text: &str) {
        let reading = script::powershell::read(text);
        if reading.certain_joins + reading.possible_joins > 0 {
            return self.leave_out("its PowerShell commands, and the arguments of Start-EKSBootstrap.ps1");
        }
        let body = text.trim().strip_prefix("<powershell>").and_then(|rest| rest.strip_suffix("</powershell>"));
        match body {
            Some(body) => {
                self.recovered.bootstrap.pre_user_data = Some(body.trim().to_owned()).filter(|it| !it.is_empty())
            }
            None => self.leave_out("all of it, since it is not one <powershell> block"),
        }
    }

    fn part(&mut self, part: &Part) {
        let specs =
            if part.content_type == mime::NODE_CONFIG { inspect::node_config_specs(&part.body) } else { Vec::new() };
        if specs.is_empty() {
            return self.script(&part.body.replace("\r\n", "\n"));
        }
        for spec in specs {
            merge(self.recovered.bootstrap.node_config.get_or_insert_default(), spec);
        }
    }

    fn tidy_node_config(&mut self) {
        let Some(mut spec) = self.recovered.bootstrap.node_config.take() else { return };
        if let Some(cluster) = spec.get_mut("cluster").and_then(Value::as_object_mut) {
            cluster.retain(|key, _| !al2023::CLUSTER_KEYS.contains(&key.as_str()));
        }
        if let Some(config) = spec.pointer_mut("/kubelet/config").and_then(Value::as_object_mut) {
            config.retain(|key, value| key != "clusterDNS" || *value != serde_json::json!([self.default_dns]));
        }
        match al2023::extract_labels_and_taints(spec, &mut Registration::default()) {
            Ok(rest) => self.recovered.bootstrap.node_config = rest,
            Err(_) => self.leave_out("its NodeConfig, which is malformed"),
        }
    }

    fn script(&mut self, text: &str) {
        let reading = script::bash::read(text);
        let lines: Vec<_> = text.lines().collect();
        let call = reading.join_lines.clone().filter(|_| reading.certain_joins == 1 && reading.possible_joins == 0);
        let pieces =
            call.and_then(|call| Some((lines.get(..call.start)?, lines.get(call.clone())?, lines.get(call.end..)?)));
        match pieces {
            Some((before, call, after)) => {
                let after = after.join("\n");
                let before = self.take_call(&call.join("\n"), before, &after);
                self.add_script(&before.join("\n"), false);
                self.add_script(&after, true);
            }
            None if reading.certain_joins + reading.possible_joins > 0 => {
                self.leave_out("a script whose join cannot be told from the rest of it");
            }
            None => self.add_script(text, false),
        }
    }

    /// Takes the arguments of a call of bootstrap.sh. Returns the lines before it, less the variables that only told
    /// it about the cluster.
    fn take_call<'a>(&mut self, call: &str, before: &[&'a str], after: &str) -> Vec<&'a str> {
        let Some(arguments) = words::split(Os::Al2, call) else {
            self.leave_out("the arguments of bootstrap.sh");
            return before.to_vec();
        };
        let (mut extra, mut kubelet) = (Vec::new(), Vec::new());
        let mut arguments = arguments.into_iter().skip_while(|word| word != super::AL2_SCRIPT).skip(1);
        let mut cluster_values = Vec::new();
        while let Some(option) = arguments.next() {
            if !option.starts_with("--") {
                cluster_values.push(option);
                continue;
            }
            let value = arguments.next().unwrap_or_default();
            let is_built_in = al2::CLUSTER_OPTIONS.contains(&option.as_str())
                || (option == al2::DNS_OPTION && self.is_default_dns(&value, before))
                || (option == "--container-runtime" && value == "containerd");
            if is_built_in {
                cluster_values.push(value);
            } else if option == "--kubelet-extra-args" {
                kubelet = self.kubelet_arguments(&value);
            } else if value.contains(['$', '`']) {
                self.leave_out(format!("{option} of bootstrap.sh, whose value is worked out at boot"));
            } else {
                extra.push([option, value]);
            }
        }
        if kubelet.iter().any(|word| word.starts_with("--max-pods")) {
            // The flag beats the number that bootstrap.sh would write.
            extra.retain(|[option, _]| option != "--use-max-pods");
        }
        self.recovered.bootstrap.extra_args = words::join(Os::Al2, &extra.concat());
        self.recovered.bootstrap.kubelet_extra_args = words::join(Os::Al2, &kubelet);

        let rest = format!("{}\n{after}", before.join("\n"));
        let only_told_the_cluster = |line: &&str| {
            let Some((name, _)) = line.split_once('=') else { return false };
            cluster_values.iter().any(|value| variable(value) == Some(name)) && rest.matches(name).count() == 1
        };
        before.iter().copied().filter(|line| !only_told_the_cluster(line)).collect()
    }

    fn is_default_dns(&self, value: &str, before: &[&str]) -> bool {
        let assigned = variable(value)
            .and_then(|name| before.iter().rev().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')));
        self.default_dns.as_deref() == Some(assigned.unwrap_or(value).trim_matches(['"', '\'']))
    }

    fn kubelet_arguments(&mut self, text: &str) -> Vec<String> {
        let all = words::split(Os::Al2, text).unwrap_or_default();
        if all.iter().any(|word| word.contains(['$', '`'])) {
            self.leave_out(
                "the kubelet's arguments that are worked out at boot, with any labels and taints among them",
            );
        }
        let literal = words::literal_flags(all);
        Registration::default().take_flags(literal).unwrap_or_else(|_| {
            self.leave_out("the kubelet's arguments, whose labels or taints are malformed");
            Vec::new()
        })
    }

    fn add_script(&mut self, text: &str, follows_join: bool) {
        let does_nothing = |line: &str| line.is_empty() || line.starts_with('#') || line.starts_with("set -");
        if script::is_shell(text) && text.lines().map(str::trim).all(does_nothing) {
            return;
        }
        let bootstrap = &mut self.recovered.bootstrap;
        let field = if follows_join { &mut bootstrap.post_user_data } else { &mut bootstrap.pre_user_data };
        let text = format!("{}\n", text.trim_matches('\n'));
        match field {
            None => *field = Some(text),
            Some(earlier) if script::is_shell(earlier) && script::is_shell(&text) && !earlier.contains("exit") => {
                earlier.push_str(&text);
            }
            Some(_) => self.leave_out("a further MIME part, which cannot share one script with the first"),
        }
    }
}

/// The name in `$NAME` or `${NAME}`.
fn variable(word: &str) -> Option<&str> {
    word.strip_prefix('$').map(|name| name.trim_matches(['{', '}']))
}

/// As nodeadm merges NodeConfigs: maps and containerd's TOML by key, and the kubelet's flags one after the other (BOOT-7).
fn merge(into: &mut Value, later: Value) {
    let Value::Object(later) = later else { return };
    if !into.is_object() {
        *into = Map::new().into();
    }
    let Some(into) = into.as_object_mut() else { return };
    for (key, value) in later {
        let (is_flags, is_toml) = (key == "flags", key == "config");
        match (into.entry(key).or_insert(Value::Null), value) {
            (earlier, value @ Value::Object(_)) => merge(earlier, value),
            (Value::Array(earlier), Value::Array(more)) if is_flags => earlier.extend(more),
            (Value::String(earlier), Value::String(more)) if is_toml => {
                *earlier = merged_toml(earlier, &more).unwrap_or(more);
            }
            (earlier, value) => *earlier = value,
        }
    }
}

fn merged_toml(earlier: &str, later: &str) -> Option<String> {
    let mut merged: Value = toml::from_str(earlier).ok()?;
    json_patch::merge(&mut merged, &toml::from_str(later).ok()?);
    toml::to_string(&merged).ok()
}
