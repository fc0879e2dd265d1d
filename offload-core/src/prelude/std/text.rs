// Text, which kernels only read. The front end keeps a `str` as the slice of its bytes.

/// To the front end, a pointer to a `str`.
pub struct String<T = str>;

impl String {
    pub fn as_str(&self) -> &str {
        self
    }
}

impl Clone for String {
    fn clone(&self) -> String {
        *self
    }
}

impl str {
    pub fn as_bytes(&self) -> &[u8] {
        same(self)
    }

    pub fn bytes(&self) -> Map<Iter<u8>, fn(&u8) -> u8, u8> {
        self.as_bytes().iter().copied()
    }

    pub fn char_indices(&self) -> FilterMap<Range<usize>, fn(usize) -> Option<(usize, char)>, (usize, char)> {
        let bytes = self.as_bytes();
        (0..bytes.len()).filter_map(move |k| (*element(bytes, k) & 0xC0 != 0x80).then(|| (k, decoded(bytes, k))))
    }

    pub fn chars(&self) -> FilterMap<Range<usize>, fn(usize) -> Option<char>, char> {
        let FilterMap { inner, change } = self.char_indices();
        inner.filter_map(move |k| Some(change(k)?.1))
    }

    pub fn len(&self) -> usize {
        self.as_bytes().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// The character that starts at that byte.
fn decoded(bytes: &[u8], start: usize) -> char {
    let first = *element(bytes, start);
    let mut code = (first & 0x7F >> first.leading_ones()) as u32;
    for k in 1..first.leading_ones() as usize {
        code = code << 6 | (*element(bytes, start + k) & 0x3F) as u32;
    }
    code as char
}

trait Text {}
impl Text for str {}
impl Text for String {}
impl Text for &str {}

impl<A: Text, B: Text> PartialEq<B> for A {
    fn eq(&self, other: &B) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl char {
    pub fn from_u32(code: u32) -> Option<char> {
        (code < 0xD800 || (0xE000..0x11_0000).contains(&code)).then_some(code as char)
    }

    pub fn from_digit(digit: u32, radix: u32) -> Option<char> {
        assert!(radix <= 36, "from_digit: radix is too high (maximum 36)");
        (digit < radix).then_some((digit + if digit < 10 { 48 } else { 87 }) as char)
    }

    pub fn is_digit(self, radix: u32) -> bool {
        self.to_digit(radix).is_some()
    }

    pub fn to_digit(self, radix: u32) -> Option<u32> {
        assert!((2..=36).contains(&radix), "to_digit: invalid radix -- radix must be in the range 2 to 36 inclusive");
        let digit = if self.is_ascii_digit() { self as u32 - 48 } else { self.to_ascii_lowercase() as u32 - 87 };
        (self.is_ascii_alphanumeric() && digit < radix).then_some(digit)
    }
}
