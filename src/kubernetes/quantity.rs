//! Quantities such as `250m` and `4Gi`.

use std::collections::BTreeMap;

use crate::model::Resources;

const DECIMAL: [(&str, i32); 9] =
    [("n", -9), ("u", -6), ("m", -3), ("k", 3), ("M", 6), ("G", 9), ("T", 12), ("P", 15), ("E", 18)];
const BINARY: [(&str, i32); 6] = [("Ki", 10), ("Mi", 20), ("Gi", 30), ("Ti", 40), ("Pi", 50), ("Ei", 60)];

pub type Quantities = BTreeMap<String, String>;

/// A quantity that does not read is left out.
pub fn resources(quantities: &Quantities) -> Resources {
    quantities.iter().filter_map(|(name, text)| Some((name.clone(), thousandths(text)?))).collect()
}

fn thousandths(text: &str) -> Option<i64> {
    let scaled = |base: f64, (suffix, power): (&str, i32)| Some((text.strip_suffix(suffix)?, base.powi(power)));
    let binary = BINARY.into_iter().find_map(|suffix| scaled(2.0, suffix));
    let (number, factor) =
        binary.or_else(|| DECIMAL.into_iter().find_map(|it| scaled(10.0, it))).unwrap_or((text, 1.0));
    Some((number.parse::<f64>().ok()? * factor * 1000.0).round() as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_quantity_is_read() {
        let cases =
            [("250m", 250), ("2", 2000), ("1.5", 1500), ("1Ki", 1_024_000), ("1k", 1_000_000), ("1e3", 1_000_000)];
        for (text, expected) in cases.into_iter().chain([("3Gi", 3 * Resources::GIB), ("8Ei", i64::MAX)]) {
            assert_eq!(thousandths(text), Some(expected), "{text}");
        }
        assert_eq!(["", "Gi", "1x"].map(thousandths), [None; 3]);
    }
}
