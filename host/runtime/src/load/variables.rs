//! Replaces `${target...}` in a policy, and gives each setting the type that its schema wants.

use sartor_manifest::decode::suggestion;
use sartor_manifest::{Invalid, Json, Member, pointer};

use super::Target;

const OPENING: &str = "${target.";

/// A value, and the same value with its numbers and booleans as they were typed.
#[derive(Clone)]
pub(crate) struct Typed {
    pub value: Json,
    pub spelled: Json,
}

impl Typed {
    fn text(text: &str) -> Self {
        Self { value: text.into(), spelled: text.into() }
    }

    pub fn child(&self, key: &str) -> Self {
        Self { value: self.value[key].clone(), spelled: self.spelled[key].clone() }
    }

    pub fn has_references(&self) -> bool {
        self.value.text().contains(OPENING)
    }

    /// Each member or item, with its token in a JSON Pointer.
    fn children(&self) -> impl Iterator<Item = (String, Self)> {
        let members = self.value.members().iter().zip(self.spelled.members());
        let members = members.map(|(value, spelled)| (value.key().to_owned(), &value.value, &spelled.value));
        let items = self.value.items().iter().zip(self.spelled.items()).enumerate();
        let all = members.chain(items.map(|(at, (value, spelled))| (at.to_string(), value, spelled)));
        all.map(|(token, value, spelled)| (token, Self { value: value.clone(), spelled: spelled.clone() }))
    }

    /// A container like this one, of these children.
    fn rebuilt(&self, children: Vec<(String, Json)>) -> Json {
        if self.value.is_object() {
            Json::object(children)
        } else {
            children.into_iter().map(|(_, item)| item).collect()
        }
    }

    /// With every reference in a string value replaced. What a variable holds is not searched in turn.
    pub fn substituted(&self, target: Option<&Target>) -> Result<Self, Invalid> {
        if let Some(text) = self.value.as_str() {
            return substitute(text, target).map_err(|why| Invalid::new("", why));
        } else if !self.value.has_children() {
            return Ok(self.clone());
        }
        let (mut values, mut spelled) = (Vec::new(), Vec::new());
        for (token, child) in self.children() {
            let child =
                child.substituted(target).map_err(|invalid| invalid.under(&pointer::join("", &token)))?;
            values.push((token.clone(), child.value));
            spelled.push((token, child.spelled));
        }
        Ok(Self { value: self.rebuilt(values), spelled: self.rebuilt(spelled) })
    }

    /// The value for a setting with this schema. YAML reads the tag `1.10` as a number; where the schema wants
    /// text, the text is taken, and where it does not say, a fraction or boolean that would be spelled anew is refused.
    pub fn conformed(&self, schema: &Json) -> Result<Json, Invalid> {
        let Self { value, spelled } = self;
        if value.is_object() || value.is_array() {
            let schema =
                alternative(schema, if value.is_object() { "object" } else { "array" }).unwrap_or(schema);
            let mut children = Vec::new();
            for (token, child) in self.children() {
                let listed = schema["properties"].get(&token).filter(|_| value.is_object());
                let inner = listed
                    .unwrap_or(&schema[if value.is_object() { "additionalProperties" } else { "items" }]);
                if listed.is_none() || !child.value.is_null() {
                    let child = child
                        .conformed(inner)
                        .map_err(|invalid| invalid.under(&pointer::join("", &token)))?;
                    children.push((token, child));
                }
            }
            return Ok(self.rebuilt(children));
        }
        let allows = |name| alternative(schema, name).is_some();
        let is_wanted =
            if value.as_bool().is_some() { allows("boolean") } else { allows("number") || allows("integer") };
        let typed = spelled.str_or_empty();
        let is_respelled = match value.as_number() {
            Some(number) => number != typed && typed.contains(['.', 'e', 'E']) && !typed.contains(['x', 'X']),
            None => value.as_bool().is_some() && !typed.eq_ignore_ascii_case(&value.text()),
        };
        if is_wanted {
            Ok(value.clone())
        } else if allows("string") {
            Ok(spelled.clone())
        } else if is_respelled {
            Err(Invalid::new("", format!("YAML reads {typed} as {value}; write that, or put it in quotes")))
        } else {
            Ok(value.clone())
        }
    }
}

/// The part of `schema` that allows the type `name`.
fn alternative<'a>(schema: &'a Json, name: &str) -> Option<&'a Json> {
    if schema["type"] == name || schema["type"].items().iter().any(|listed| listed == name) {
        return Some(schema);
    }
    schema["anyOf"].items().iter().chain(schema["oneOf"].items()).find_map(|option| alternative(option, name))
}

fn substitute(text: &str, target: Option<&Target>) -> Result<Typed, String> {
    let (mut out, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once(OPENING) {
        out.push_str(before);
        let is_reference =
            |name: &str| name == "name" || name.starts_with("labels.") || name.starts_with("vars.");
        let Some((name, after)) = after.split_once('}').filter(|(name, _)| is_reference(name)) else {
            out.push_str(OPENING);
            rest = after;
            continue;
        };
        let found = resolve(name, target).map_err(|why| format!("{OPENING}{name}}} is undefined: {why}"))?;
        if text.len() == OPENING.len() + name.len() + 1 {
            return Ok(found);
        }
        let not_text =
            || format!("{OPENING}{name}}} is {}, which cannot be part of a string", found.value.type_name());
        out.push_str(found.spelled.as_str().ok_or_else(not_text)?);
        rest = after;
    }
    Ok(Typed::text(&(out + rest)))
}

fn resolve(name: &str, target: Option<&Target>) -> Result<Typed, String> {
    let target = target.ok_or("no target is given; pass --target, --target-label or --var")?;
    let who = format!("target {}", target.name);
    match name.split_once('.') {
        Some(("labels", key)) => target.labels.get(key).map(|value| Typed::text(value)).ok_or_else(|| {
            format!(
                "{} has no label {key}{}",
                who.trim_end(),
                suggestion(key, target.labels.keys().map(String::as_str))
            )
        }),
        Some((_, key)) => {
            let vars = Typed { value: target.vars.clone(), spelled: target.spelled_vars.clone() };
            let nested = || key.split('.').fold(vars.clone(), |value, key| value.child(key));
            let found = if vars.value.get(key).is_some() { vars.child(key) } else { nested() };
            let hint = || suggestion(key, target.vars.members().iter().map(Member::key));
            if found.value.is_null() {
                Err(format!("{} has no variable {key}{}", who.trim_end(), hint()))
            } else {
                Ok(found)
            }
        }
        None if target.name.is_empty() => Err("the target has no name; pass --target".into()),
        None => Ok(Typed::text(&target.name)),
    }
}
