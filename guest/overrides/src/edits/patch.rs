//! JSON Patch as the dialects bend it.

use sartor_sdk::Json;
use sartor_sdk::manifest::{patch, pointer};

use super::containers::holds_run;
use super::{ALWAYS_THERE, Editor};
use crate::plan::{Dialect, PatchOperation, PatchOperator};

/// What KubeAdmiral forbids a patch to touch.
pub const IDENTITY: [&str; 4] = ["/kind", "/metadata/name", "/metadata/namespace", "/metadata/generateName"];

impl Editor<'_> {
    pub(super) fn patch_object(
        &self,
        object: &mut Json,
        operations: &[PatchOperation],
    ) -> Result<(), String> {
        if self.dialect == Dialect::Karmada {
            return self.patch(object, operations);
        }
        let before = object.clone();
        let absent = || {
            ALWAYS_THERE
                .into_iter()
                .filter(|key| before["metadata"].is_object() && before["metadata"][*key].is_null())
        };
        for key in absent() {
            object
                .child("metadata")
                .set(key, if key == "finalizers" { Json::empty_array() } else { Json::empty_object() });
        }
        self.patch(object, operations)?;
        for key in absent() {
            let is_given =
                |operation: &PatchOperation| operation.path.strip_prefix("/metadata/") == Some(key);
            let is_wanted = self.dialect == Dialect::Native && operations.iter().any(is_given);
            match (object["metadata"].get(key), before["metadata"].get(key)) {
                (Some(now), _) if now.has_children() || is_wanted => {}
                (Some(_), Some(null)) => object.child("metadata").set(key, null.clone()),
                (Some(_), None) => drop(object.child("metadata").remove(key)),
                (None, _) => {}
            }
        }
        match IDENTITY.iter().find(|path| before.at(path) != object.at(path)) {
            Some(path) => Err(format!("the patch changes {path}, which is not allowed")),
            None => Ok(()),
        }
    }

    pub(super) fn patch(&self, root: &mut Json, operations: &[PatchOperation]) -> Result<(), String> {
        let before = root.clone();
        let mut failed_test = None;
        for run in operations.chunk_by(|a, b| appends_word(a) && appends_word(b) && a.path == b.path) {
            // Words such as `--port` and `80` mean something only together, so they are there as a run or not at all.
            let words: Vec<Json> = run.iter().map(|operation| operation.value.clone()).collect();
            let list = run[0].path.strip_suffix("/-").filter(|_| appends_word(&run[0]) && !self.is_exact);
            if list.is_some_and(|list| holds_run(root.at(list).items(), &words)) {
                continue;
            }
            for operation in run {
                match self.operation(root, operation).map_err(|why| format!("{}: {why}", operation.path)) {
                    Err(why) if operation.operator == PatchOperator::Test && !self.is_exact => {
                        failed_test.get_or_insert(why);
                    }
                    result => result?,
                }
            }
        }
        // A test may fail on the patch's own result, and then there is nothing left to do.
        let only_tests = operations.iter().all(|operation| operation.operator == PatchOperator::Test);
        failed_test.filter(|_| only_tests || *root != before).map_or(Ok(()), Err)
    }

    fn operation(&self, root: &mut Json, operation: &PatchOperation) -> Result<(), String> {
        let PatchOperation { operator, value, .. } = operation;
        if operation.create_parents {
            create_parents(root, &operation.path);
        }
        let path = from_the_front(root, &operation.path, *operator == PatchOperator::Add);
        let (above, last) = pointer::split_last(&path).unwrap_or_default();
        let parent = root.at(above);
        match operator {
            PatchOperator::Add
                if !self.is_exact
                    && !appends_word(operation)
                    && parent
                        .items()
                        .iter()
                        .any(|item| item == value || value.has_children() && item.includes(value)) =>
            {
                Ok(())
            }
            PatchOperator::Add => patch::add(root, &path, value.clone()),
            PatchOperator::Remove if !self.is_exact && root.pointer(&path).is_none() => Ok(()),
            PatchOperator::Remove => patch::remove(root, &path).map(drop),
            PatchOperator::Replace if !parent.is_array() && self.dialect != Dialect::Karmada => {
                patch::add(root, &path, value.clone())
            }
            PatchOperator::Replace => patch::replace(root, &path, value.clone()),
            PatchOperator::Test
                if (parent.is_object() || parent.step(&last).is_some()) && root.at(&path) == value =>
            {
                Ok(())
            }
            PatchOperator::Test => Err("the test failed".into()),
        }
    }
}

fn appends_word(operation: &PatchOperation) -> bool {
    operation.operator == PatchOperator::Add
        && operation.path.ends_with("/-")
        && !operation.value.has_children()
}

/// `path` with each negative index counted from the front. For an insertion, -1 is the end.
fn from_the_front(root: &Json, path: &str, inserts: bool) -> String {
    let mut resolved = String::new();
    let mut tokens = pointer::tokens(path).peekable();
    let mut current = Some(root);
    while let Some(mut token) = tokens.next() {
        if let Some(list) = current.filter(|value| value.is_array())
            && let Some(back) = token.strip_prefix('-').and_then(pointer::index).filter(|back| *back > 0)
            && let Some(index) =
                (list.items().len() + usize::from(inserts && tokens.peek().is_none())).checked_sub(back)
        {
            token = index.to_string().into();
        }
        pointer::push(&mut resolved, &token);
        current = current.and_then(|value| value.step(&token));
    }
    resolved
}

/// Creates each absent or null parent: a list if the next token is `-` or `0`, and otherwise a map.
fn create_parents(root: &mut Json, path: &str) {
    let tokens: Vec<_> = pointer::tokens(path).collect();
    let mut current = root;
    for pair in tokens.windows(2) {
        let empty = if matches!(&*pair[1], "-" | "0") { Json::empty_array() } else { Json::empty_object() };
        if current.is_object() && current[&*pair[0]].is_null() {
            current.set(&pair[0], empty);
        } else if current.is_array() && pointer::index(&pair[0]) == Some(current.items().len()) {
            current.items_mut().push(empty);
        }
        let Some(next) = current.step_mut(&pair[0]) else { return };
        current = next;
    }
}
