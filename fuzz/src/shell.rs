//! Tells text from syntax in a POSIX shell script, without running it.

/// What a character is to the shell. Quotes and escapes are gone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token {
    /// It means itself.
    Text(char),
    /// It separates, redirects or expands.
    Syntax(char),
}

/// The tokens of `script`, unless it is left open or has rare syntax or white space.
pub fn tokens(script: &str) -> Option<Vec<Token>> {
    if script.contains(|c: char| c.is_whitespace() && !" \t\n".contains(c)) {
        return None;
    }
    let (mut tokens, mut closers) = (Vec::new(), Vec::new());
    let mut chars = script.chars().peekable();
    let mut starts_word = true;
    while let Some(c) = chars.next() {
        let in_quotes = closers.last() == Some(&'"');
        let is_first = std::mem::take(&mut starts_word);
        match c {
            '\\' => match chars.next()? {
                '\n' => starts_word = is_first,
                next if in_quotes && !"\"$`\\".contains(next) => tokens.extend([c, next].map(Token::Text)),
                next => tokens.push(Token::Text(next)),
            },
            '`' => return None,
            '<' if !in_quotes && chars.peek() == Some(&c) => return None,
            '$' if !chars
                .peek()
                .is_some_and(|next| next.is_ascii_alphanumeric() || "({@".contains(*next)) =>
            {
                return None;
            }
            '$' => {
                tokens.push(Token::Syntax(c));
                if chars.next_if_eq(&'(').is_some() {
                    closers.push(')');
                    starts_word = true;
                } else if chars.next_if_eq(&'{').is_some() {
                    while chars.next_if(char::is_ascii_alphanumeric).is_some() {}
                    chars.next_if_eq(&'}')?;
                }
            }
            '"' if in_quotes => drop(closers.pop()),
            '"' => closers.push(c),
            _ if in_quotes => tokens.push(Token::Text(c)),
            '\'' => {
                tokens.extend(std::iter::from_fn(|| chars.next_if(|c| *c != '\'')).map(Token::Text));
                chars.next()?;
            }
            '#' if is_first => {
                tokens.extend(std::iter::from_fn(|| chars.next_if(|c| *c != '\n')).map(Token::Syntax));
            }
            '(' | ')' | ' ' | '\t' | '\n' | ';' | '&' | '|' | '<' | '>' => {
                match c {
                    '(' => closers.push(')'),
                    ')' => drop(closers.pop()?),
                    _ => {}
                }
                starts_word = c != ')';
                tokens.push(Token::Syntax(c));
            }
            '*' | '?' | '[' | '~' => tokens.push(Token::Syntax(c)),
            _ => tokens.push(Token::Text(c)),
        }
    }
    closers.is_empty().then_some(tokens)
}
