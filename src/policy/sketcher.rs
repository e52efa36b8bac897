//! A policy, made ready to shingle and sketch documents.

use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::{CANDIDATE_MARGIN, Fingerprint, Policy, ProfileSettings};
use crate::buffer::Buffer;
use crate::error::{Error, Result};
use crate::ids::labelled;
use crate::page;
use crate::profile::{Profile, Syntax, Threshold, Treatment};
use crate::sketch::{Banding, Sketch};
use crate::text::{Analysed, PROBES};

/// Change this with any rule of `record/` or `index/` that changes what is related or redundant.
const RULES: &str = "fields with roles; related by prompt, URL and Jaccard; redundant by fields and own passages";

pub struct Sketcher {
    pub policy: Policy,
    /// In the order of [`Profile::ALL`].
    profiles: Vec<(ProfileSettings, Banding)>,
    /// Those for the thresholds that records have come with.
    looser_bandings: Mutex<HashMap<Measure, Arc<Banding>>>,
}

/// One way in which two documents can be near. Each has buckets of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Measure {
    pub profile: Profile,
    /// A threshold below the profile's own, at which its bands would miss pairs.
    pub looser: Option<Threshold>,
}

impl Measure {
    pub const TEXT: Self = Self { profile: Profile::Text, looser: None };

    /// A number that no other measure has.
    pub fn seed(self) -> u64 {
        self.profile as u64 | self.looser.map_or(0, |threshold| (f64::from(threshold) * 1e4).round() as u64) << 8
    }
}

impl Sketcher {
    pub fn new(policy: &Policy) -> Result<Self> {
        let profiles = Profile::ALL.into_iter().map(|profile| {
            let settings = policy.settings(profile);
            let banding = banding(&settings, profile)
                .map_err(|cause| Error::Invalid(format!("the policy's {profile} profile is not valid: {cause}")))?;
            Ok((settings, banding))
        });
        Ok(Self {
            policy: policy.clone(),
            profiles: profiles.collect::<Result<_>>()?,
            looser_bandings: Mutex::default(),
        })
    }

    /// Every way in which such a document is linked: under its own profile, and last under `text`.
    pub fn measures(&self, treatment: Treatment) -> impl Iterator<Item = Measure> + use<> {
        let own = self.measure_of(treatment);
        let usual = Measure { looser: None, ..own };
        let needs_usual = usual != Measure::TEXT && !self.is_covered_by_text(usual.profile);
        let looser = own.looser.is_some().then_some(own);
        let is_dropped_by_usual = looser.is_none() && usual != Measure::TEXT && treatment.threshold.is_some();
        looser.into_iter().chain((needs_usual || is_dropped_by_usual).then_some(usual)).chain([Measure::TEXT])
    }

    /// The measure that proposes what such a document may be dropped for.
    pub fn measure_of(&self, Treatment { profile, threshold, .. }: Treatment) -> Measure {
        let usual = self.profiles[profile as usize].0.decision_threshold;
        Measure { profile, looser: threshold.filter(|&threshold| f64::from(threshold) < usual) }
    }

    /// `dialogue` and `text` have the same units, and one changed word spoils as many shingles as there are words in
    /// one. So at the default settings, chats that are near under `dialogue` are near under `text`.
    fn is_covered_by_text(&self, profile: Profile) -> bool {
        let changed_words = |profile: Profile| {
            let settings = &self.profiles[profile as usize].0;
            (1.0 - settings.decision_threshold) / settings.fingerprint.ngrams as f64
        };
        profile == Profile::Dialogue && changed_words(profile) <= changed_words(Profile::Text)
    }

    /// The similarity from which two documents are related.
    pub fn threshold(&self, Measure { profile, looser }: Measure) -> f64 {
        looser.map_or(self.profiles[profile as usize].0.decision_threshold, f64::from)
    }

    /// The similarity from which such a document may be dropped. An example has none unless the user gave one.
    pub fn drop_threshold(&self, treatment: Treatment) -> Option<f64> {
        let usual = (!treatment.is_example).then(|| self.threshold(self.measure_of(treatment)));
        treatment.threshold.map(f64::from).or(usual)
    }

    pub fn candidate_threshold(&self, profile: Profile) -> f64 {
        self.profiles[profile as usize].0.candidate_threshold
    }

    pub fn shingle_size(&self, profile: Profile) -> usize {
        self.profiles[profile as usize].0.fingerprint.ngrams
    }

    /// The shingles of `text` in order, repeats included. `analysed` is its analysis.
    pub fn shingles(&self, treatment: Treatment, text: &str, analysed: &Analysed) -> Buffer<u64> {
        let size = self.shingle_size(treatment.profile);
        // Markup would hide that a page is related to its plain copy.
        if treatment.profile == Profile::Text
            && let Some(content) = page::held_in(text)
        {
            return treatment.shingles(&content, &Analysed::of_text(&content), size);
        }
        treatment.shingles(text, analysed, size)
    }

    pub fn shingles_of(&self, treatment: Treatment, text: &str) -> Buffer<u64> {
        self.shingles(treatment, text, &Analysed::of_text(text))
    }

    pub fn sketch(&self, measure: Measure, shingles: &[u64]) -> Option<Sketch> {
        let Some(threshold) = measure.looser.map(f64::from) else {
            return Sketch::new(shingles, &self.profiles[measure.profile as usize].1);
        };
        let choose = || {
            let candidate = threshold * (1.0 - CANDIDATE_MARGIN);
            Banding::choose(256, candidate, threshold, measure.seed()).expect("bands of one row do for 0.1").into()
        };
        let banding = self.looser_bandings.lock().entry(measure).or_insert_with(choose).clone();
        Sketch::new(shingles, &banding)
    }

    /// Covers the rules' label, and what every profile makes of the probe texts, down to the bucket keys.
    pub fn digest(&self) -> String {
        let probe = PROBES.join("\n");
        let mut digest = Sha256::new_with_prefix(RULES);
        for profile in Profile::ALL {
            let shingles =
                self.shingles_of(Treatment { syntax: Some(Syntax::Python), ..Treatment::of_page(profile) }, &probe);
            let sketch = self.sketch(Measure { profile, looser: None }, &shingles);
            let bands = sketch.map(|sketch| sketch.bands).unwrap_or_default();
            shingles.iter().chain(&bands).for_each(|hash| digest.update(hash.to_le_bytes()));
        }
        labelled(digest)
    }
}

fn banding(settings: &ProfileSettings, profile: Profile) -> Result<Banding, &'static str> {
    let Fingerprint { ngrams, permutations, bands, rows, .. } = settings.fingerprint;
    let (candidate, decision) = (settings.candidate_threshold, settings.decision_threshold);
    if !(1..=64).contains(&ngrams) {
        return Err("ngrams must be from 1 to 64");
    }
    if !(1..=1024).contains(&permutations) {
        return Err("permutations must be from 1 to 1024");
    }
    if !(0.0 < candidate && candidate <= decision && decision <= 1.0) {
        return Err("0 < candidateThreshold <= decisionThreshold <= 1 must hold");
    }
    match (bands, rows) {
        (None, None) => Banding::choose(permutations, candidate, decision, profile as u64)
            .ok_or("its permutations are too few to find pairs at these thresholds"),
        (Some(bands @ 1..=512), Some(rows @ 1..=64)) => Ok(Banding::new(bands, rows, profile as u64)),
        _ => Err("give bands, from 1 to 512, together with rows, from 1 to 64"),
    }
}
