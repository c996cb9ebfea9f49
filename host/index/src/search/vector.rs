//! A text's meaning, with a byte for each number. That is a quarter of the memory, and ranks nearly the same.

pub(super) struct Vector {
    numbers: Box<[i8]>,
    length: f32,
}

impl Vector {
    /// With more, a product could overflow.
    pub const MAX_NUMBERS: usize = 16_384;

    pub fn of_floats(floats: &[f32]) -> Self {
        let largest = floats
            .iter()
            .fold(f32::MIN_POSITIVE, |largest, float| largest.max(float.abs()));
        Self::new(
            floats
                .iter()
                .map(|float| (float / largest * 127.0).round() as i8)
                .collect(),
        )
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self::new(bytes.iter().map(|byte| byte.cast_signed()).collect())
    }

    fn new(numbers: Box<[i8]>) -> Self {
        let length = product(&numbers, &numbers).sqrt().max(1.0);
        Self { numbers, length }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.numbers
            .iter()
            .map(|number| number.cast_unsigned())
            .collect()
    }

    pub fn size(&self) -> usize {
        self.numbers.len()
    }

    /// The cosine. `None` when they differ in size, and so are of different models.
    pub fn similarity(&self, other: &Self) -> Option<f32> {
        (self.size() == other.size())
            .then(|| product(&self.numbers, &other.numbers) / (self.length * other.length))
    }
}

fn product(left: &[i8], right: &[i8]) -> f32 {
    left.iter()
        .zip(right)
        .map(|(left, right)| i32::from(*left) * i32::from(*right))
        .sum::<i32>() as f32
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(23), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_stored_vector_keeps_its_cosine(pairs in prop::collection::vec((-1f32..1.0, -90f32..90.0), 16..400)) {
            let (left, right): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
            let dot = |one: &[f32], other: &[f32]| one.iter().zip(other).map(|(a, b)| a * b).sum::<f32>();
            let exact = dot(&left, &right) / (dot(&left, &left) * dot(&right, &right)).sqrt();
            let stored = Vector::of_bytes(&Vector::of_floats(&left).to_bytes());
            prop_assert!((stored.similarity(&Vector::of_floats(&right)).unwrap() - exact).abs() < 0.01);
        }
    }
}
