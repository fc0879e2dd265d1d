// Sorting, which one thread does. So it is only for short arrays, and for those that belong to one iteration.

impl<T> [T] {
    pub fn sort(&mut self) {
        self.sort_by(<T as Ord>::cmp);
    }

    pub fn sort_by_key<K>(&mut self, key: impl FnMut(&T) -> K) {
        self.sort_by(|a, b| <K as Ord>::cmp(&key(a), &key(b)));
    }

    pub fn sort_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering) {
        if !(is_constant(self.len()) && self.len() <= 128 || is_scratch(self)) {
            compile_error!("a kernel can only sort a short array, or a `Vec` that is made inside the loop");
        }
        let is_less = |a: &T, b: &T| compare(a, b).is_lt();
        if is_constant(self.len()) && self.len() <= 32 {
            insertion_sort(self, is_less)
        } else {
            merge_sort(self, is_less)
        }
    }

    /// Equal integers cannot be told apart.
    pub fn sort_unstable(&mut self) {
        if is_integer::<T>() { self.sort() } else { self.sort_unstable_by(<T as Ord>::cmp) }
    }

    pub fn sort_unstable_by_key<K>(&mut self, key: impl FnMut(&T) -> K) {
        self.sort_unstable_by(|a, b| <K as Ord>::cmp(&key(a), &key(b)));
    }

    pub fn select_nth_unstable(&mut self, _: usize) -> (&mut [T], &mut T, &mut [T]) {
        compile_error!("a kernel would leave the other elements in another order; use `sort` or `sort_by`")
    }

    /// std's keeps equal elements in order too, up to 20 of them.
    pub fn sort_unstable_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering) {
        if !is_constant(self.len()) || self.len() > 20 {
            compile_error!("a kernel would order equal elements differently; use the stable sort");
        }
        self.sort_by(compare);
    }
}

fn insertion_sort<T>(slice: &mut [T], is_less: impl FnMut(&T, &T) -> bool) {
    for sorted in 1..slice.len() {
        let mut k = sorted;
        while k > 0 && is_less(element(slice, k), element(slice, k - 1)) {
            swap(element_mut(slice, k), element_mut(slice, k - 1));
            k -= 1;
        }
    }
}

/// Each pass merges pairs of sorted runs of `width` elements.
fn merge_sort<T>(slice: &mut [T], is_less: impl FnMut(&T, &T) -> bool) {
    let (len, runs, mut width) = (slice.len(), allocate::<T>(slice.len()), 1);
    while width < len {
        count(0, len, false, |k| *element_mut(&runs, k) = *element(slice, k));
        let (mut left, mut middle, mut right, mut end) = (0, 0, 0, 0);
        for k in 0..len {
            if k == end {
                (left, middle, end) = (k, lesser(k + width, len), lesser(k + 2 * width, len));
                right = middle;
            }
            let takes_right = left == middle || right < end && is_less(element(&runs, right), element(&runs, left));
            *element_mut(slice, k) = *element(&runs, if takes_right { right } else { left });
            (left, right) = (left + !takes_right as usize, right + takes_right as usize);
        }
        width *= 2;
    }
}
