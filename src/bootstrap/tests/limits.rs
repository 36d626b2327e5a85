use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::api::Os;
use crate::bootstrap::{Inspection, JoinMode, check_existing, decode, inspect};

#[test]
fn user_data_that_unpacks_beyond_the_limit_is_neither_read_nor_refused() {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all("echo --node-labels=a=b\n".repeat(50_000).as_bytes()).unwrap();
    let text = decode(&BASE64_STANDARD.encode(packed.finish().unwrap()));
    assert_eq!(text.len(), 1 << 20);
    assert_eq!(inspect(&text), Inspection::default());
    assert_eq!(check_existing(Some(&text), Some(Os::Al2023), JoinMode::EksJoins), Ok(()));
}

#[test]
fn a_powershell_block_that_is_never_closed_takes_the_rest_of_the_script() {
    let joins = |before: &str| inspect(&format!("<powershell>\n{before}\n& Start-EKSBootstrap.ps1\n")).joins;
    assert_eq!(joins("<# a #>\n$a = @'\n'@\necho ${a}"), Some(1));
    for opening in ["<#\n", "echo @'\n", "echo ${\n"] {
        assert_ne!(joins(&opening.repeat(10_000)), Some(1), "{opening}");
    }
}

#[test]
fn a_node_config_that_aliases_would_multiply_is_not_read() {
    let config =
        |copies: usize| format!("kind: NodeConfig\na: &a [{}]\nb: [{}]\n", "x,".repeat(300), "*a,".repeat(copies));
    assert_eq!([1, 90].map(|copies| inspect(&config(copies)).os), [Some(Os::Al2023), None]);
}
