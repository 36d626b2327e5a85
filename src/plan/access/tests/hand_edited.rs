//! Whatever a person has made of `mapRoles`, drover's entries come and go without a trace.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::api::AuthenticationMode::ConfigMap;

/// `@` stands for a role's ARN.
const BLOCK_ITEMS: &[&str] = &[
    "- rolearn: @\n  username: admin\n  groups:\n    - system:masters",
    "- groups:\n  - a   # why\n  - b\n  rolearn: \"@\"\n  username: 'dev:{{SessionName}}'",
    "-   roleARN: @\n    # inside\n    username: \"# no comment\"\n\n    unknown: {keep: [1, yes, ~]}",
    "-\n  rolearn: @\n  username: zoë-🚀",
    "- {rolearn: \"@\", username: ci, groups: [a,\n    b]}  # flow",
    "- rolearn: >-\n    @\n  note: |\n    - not an item\n    # not a comment",
    "- rolearn: @\n  note: |+\n    kept\n",
    "- rolearn: @\n  groups: &shared [a]\n- rolearn: @-2\n  groups: *shared",
    "- &base\n  rolearn: @\n  username: x\n- <<: *base\n  rolearn: @-2",
];
const FLOW_ITEMS: &[&str] = &[
    r#"{"rolearn":"@","username":"a, ]","groups":["b"]}"#,
    r#"{ rolearn: "@", username: zoë, groups: [ a , b ] }"#,
    "{\n    \"rolearn\": \"@\"\n  }",
];
const EMPTY: &[&str] = &["", "\n", "[]", "[ ]\n", "null", "~\n", "# none yet", "# none yet\n", "---\n", "[] # none\n"];

fn numbered(items: Vec<String>) -> Vec<String> {
    let arn = |index| format!("arn:aws:iam::123456789012:role/theirs-{index}");
    items.iter().enumerate().map(|(index, item)| item.replace('@', &arn(index))).collect()
}

fn block_list() -> impl Strategy<Value = String> {
    let gap = select(&["", "", "\n", "# a team\n", "  # - rolearn: gone\n\n"][..]);
    let items = prop::collection::vec((gap, select(BLOCK_ITEMS)).prop_map(|(gap, item)| format!("{gap}{item}")), 1..4);
    let head = select(&["", "", "---\n", "\n# managed by hand\n"][..]);
    let tail = select(&["", "\n", "\n", "\n\n", "\n# the end", "\n  # the end\n", "\n...\n"][..]);
    (head, items, select(&["", "  ", "    "][..]), tail).prop_map(|(head, items, indent, tail)| {
        let lines: Vec<_> = numbered(items).join("\n").split('\n').map(|line| format!("{indent}{line}")).collect();
        format!("{head}{}{tail}", lines.join("\n"))
    })
}

fn flow_list() -> impl Strategy<Value = String> {
    let items = prop::collection::vec(select(FLOW_ITEMS).prop_map(String::from), 1..4);
    let comma = select(&[",", ", ", ",\n  ", " , # next\n  "][..]);
    let end = select(&["]", "\n]\n", ",\n]", " # last\n] # done\n"][..]);
    (select(&["[", "[\n  ", "# json\n[ "][..]), items, comma, end)
        .prop_map(|(start, items, comma, end)| format!("{start}{}{end}", numbered(items).join(comma)))
}

fn map_roles() -> impl Strategy<Value = Option<String>> {
    let text = prop_oneof![6 => block_list(), 2 => flow_list(), 2 => select(EMPTY).prop_map(String::from)];
    let text = (text, prop::bool::weighted(0.15));
    prop::option::weighted(0.95, text.prop_map(|(text, crlf)| if crlf { text.replace('\n', "\r\n") } else { text }))
}

fn theirs(account: &Account) -> Vec<Value> {
    let items: Option<Vec<Value>> = serde_saphyr::from_str(account.map_roles()).unwrap();
    items.into_iter().flatten().filter(|item| !item.to_string().contains("role/drover-")).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn adding_and_then_removing_entries_gives_back_every_byte(
        text in map_roles(),
        kinds in prop::sample::subsequence(&Kind::ALL[..], 1..=3),
        leaving in Just(vec![0, 1, 2]).prop_shuffle(),
    ) {
        let mut account = Account::new(ConfigMap);
        account.edit("mapUsers", "# who\n- {userarn: a, username: b}");
        text.iter().for_each(|text| account.edit("mapRoles", text));
        let (before, meaning) = (account.target.aws_auth.clone().unwrap(), theirs(&account));

        let objects: Vec<_> = kinds.into_iter().map(|kind| account.object(kind, "a", json!({}))).collect();
        for object in &objects {
            let role = account.create(object);
            prop_assert_eq!(account.mappings(&role).len(), 1);
            prop_assert_eq!(&theirs(&account), &meaning);
        }
        for object in leaving.into_iter().filter_map(|index| objects.get(index)) {
            prop_assert!(account.delete(object).ready);
            prop_assert_eq!(&theirs(&account), &meaning);
        }
        let after = account.target.aws_auth.as_ref().unwrap();
        prop_assert_eq!((after.data(), after.annotations()), (before.data(), before.annotations()));
    }
}

#[test]
fn an_entry_that_others_hang_on_is_reported_and_left() {
    let mut account = account(ConfigMap);
    let object = account.object(SELF_MANAGED, "a", json!({}));
    let role = account.create(&object);
    let user = "username: \"system:node:{{EC2PrivateDNSName}}\"";
    let groups = "groups: &nodes [system:bootstrappers, system:nodes]";
    account
        .edit("mapRoles", &format!("- rolearn: {role}\n  {user}\n  {groups}\n- rolearn: {ROLE}\n  groups: *nodes\n"));
    account.aws.revisions.clear();
    account.assert_refuses(&super::account::deleting(&object), Reason::AwsAuthInvalid, "without anchors");
}
