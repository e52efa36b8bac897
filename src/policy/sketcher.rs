//! A policy, made ready to shingle and sketch documents.

use sha2::{Digest, Sha256};

use super::{Fingerprint, Policy, ProfileSettings};
use crate::buffer::Buffer;
use crate::error::{Error, Result};
use crate::ids::labelled;
use crate::profile::{Profile, Syntax, Treatment};
use crate::sketch::{Banding, Sketch};
use crate::text::{Analysed, PROBES};

pub struct Sketcher {
    pub policy: Policy,
    /// In the order of [`Profile::ALL`].
    profiles: Vec<(ProfileSettings, Banding)>,
}

impl Sketcher {
    pub fn new(policy: &Policy) -> Result<Self> {
        let profiles = Profile::ALL.into_iter().map(|profile| {
            let settings = policy.settings(profile);
            let banding = banding(&settings, profile)
                .map_err(|cause| Error::Invalid(format!("the policy's {profile} profile is not valid: {cause}")))?;
            Ok((settings, banding))
        });
        Ok(Self { policy: policy.clone(), profiles: profiles.collect::<Result<_>>()? })
    }

    pub fn threshold(&self, profile: Profile) -> f64 {
        self.profiles[profile as usize].0.decision_threshold
    }

    pub fn candidate_threshold(&self, profile: Profile) -> f64 {
        self.profiles[profile as usize].0.candidate_threshold
    }

    pub fn shingle_size(&self, profile: Profile) -> usize {
        self.profiles[profile as usize].0.fingerprint.ngrams
    }

    /// The shingles of `text` in order, repeats included. `analysed` is its analysis.
    pub fn shingles(&self, treatment: Treatment, text: &str, analysed: &Analysed) -> Buffer<u64> {
        treatment.shingles(text, analysed, self.shingle_size(treatment.profile))
    }

    pub fn shingles_of(&self, treatment: Treatment, text: &str) -> Buffer<u64> {
        self.shingles(treatment, text, &Analysed::of_text(text))
    }

    pub fn sketch(&self, profile: Profile, shingles: &[u64]) -> Option<Sketch> {
        Sketch::new(shingles, &self.profiles[profile as usize].1)
    }

    /// Covers what every profile makes of the probe texts, down to the bucket keys.
    pub fn digest(&self) -> String {
        let probe = format!("<|system|>Be brief, and say so when you do not know.<|user|>{}", PROBES.join("\n"));
        let mut digest = Sha256::new();
        for profile in Profile::ALL {
            let shingles = self.shingles_of(Treatment { profile, syntax: Some(Syntax::C) }, &probe);
            let bands = self.sketch(profile, &shingles).map(|sketch| sketch.bands).unwrap_or_default();
            shingles.iter().chain(&bands).for_each(|hash| digest.update(hash.to_le_bytes()));
        }
        labelled(digest)
    }
}

fn banding(settings: &ProfileSettings, profile: Profile) -> Result<Banding, &'static str> {
    let Fingerprint { ngrams, permutations, .. } = settings.fingerprint;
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
    Banding::choose(permutations, candidate, decision, profile as u64)
        .ok_or("its permutations are too few to find pairs at these thresholds")
}
