//! The stretches of one document that another lacks.

/// A stretch that the other document has nothing of but chance matches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Passage {
    pub shingles: usize,
    /// Those of them that the other lacks.
    pub lacking: usize,
    /// The shingles between it and the nearer end of its document.
    pub depth: usize,
}

/// `is_lacking` has a flag for each of the document's shingles. `anchor` matches in a row are no chance, and end a passage.
pub fn passages(is_lacking: &[bool], anchor: usize) -> Vec<Passage> {
    let mut passages: Vec<Passage> = Vec::new();
    // Where the last passage ended.
    let mut end = 0;
    for at in (0..is_lacking.len()).filter(|&at| is_lacking[at]) {
        match passages.last_mut().filter(|_| at - end < anchor) {
            Some(passage) => {
                passage.shingles += at + 1 - end;
                passage.lacking += 1;
            }
            None => passages.push(Passage { shingles: 1, lacking: 1, depth: at }),
        }
        end = at + 1;
        let passage = passages.last_mut().expect("one has just been begun or extended");
        passage.depth = passage.depth.min(is_lacking.len() - end);
    }
    passages
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passage_survives_fewer_matches_than_its_anchor() {
        let is_lacking: Vec<_> = "xxxx..xx.xx..xxxxxx".chars().map(|mark| mark == 'x').collect();
        let found =
            |anchor| Vec::from_iter(passages(&is_lacking, anchor).iter().map(|p| (p.shingles, p.lacking, p.depth)));
        assert_eq!(found(1), [(4, 4, 0), (2, 2, 6), (2, 2, 8), (6, 6, 0)]);
        assert_eq!(found(2), [(4, 4, 0), (5, 4, 6), (6, 6, 0)]);
    }
}
