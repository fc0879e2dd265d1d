// Text, which kernels only read, and only as bytes. The front end keeps a `str` as the slice of them.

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

    pub fn len(&self) -> usize {
        self.as_bytes().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl char {
    pub fn from_u32(code: u32) -> Option<char> {
        (code < 0xD800 || (0xE000..0x11_0000).contains(&code)).then_some(code as char)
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
