//! Sites, and the names of their pull requests.

use review_cli::forge::{Kind, SetupError, Site, TreeCache};

fn named(kind: Kind, api: &str, name: &str) -> Result<String, SetupError> {
    Ok(Site::new(kind, api)?.pull_request(name, TreeCache::new("unused"))?.name())
}

#[test]
fn a_name_may_have_subgroups_a_sub_path_and_a_tab() {
    for api in [
        "https://git.example/code/api/v4",
        " https://GIT.example/code/api/v4/",
        "https://git.example/code",
    ] {
        for name in [
            "a/b/c!7",
            "a/b/c#7",
            "https://git.example/code/a/b/c/-/merge_requests/7",
            "https://git.example/code/a/b/c/-/merge_requests/7/diffs?view=inline#note_1\n",
        ] {
            assert_eq!(named(Kind::Gitlab, api, name).unwrap(), "a/b/c!7", "{api} {name}");
        }
    }
    let url = "https://git.example/pulls/pulls/pulls/7/files";
    assert_eq!(named(Kind::Gitea, "https://git.example/api/v1", url).unwrap(), "pulls/pulls#7");
    assert_eq!(Kind::of_pull_request(url), Some(Kind::Gitea));
    assert_eq!(Kind::of_pull_request("https://github.com/a/b/pull/7"), None);
}

#[test]
fn a_name_cannot_leave_its_site_or_its_repository() {
    let api = "https://git.example/code/api/v1";
    for url in ["https://other.example/code/a/b/pulls/7", "https://git.example/codes/a/pulls/7"] {
        assert!(matches!(named(Kind::Gitea, api, url), Err(SetupError::OtherSite(_))), "{url}");
    }
    for name in [
        "a/b/c#7",
        "a/..#7",
        "a/b?x#7",
        "a/b#0",
        "a#7",
        "a/b",
        "https://git.example/code/a/%2F/pulls/7",
    ] {
        assert_eq!(named(Kind::Gitea, api, name), Err(SetupError::BadName(Kind::Gitea)), "{name}");
    }
    for api in
        ["git.example", "file:///code", "https://me:secret@git.example", "https://git.example?a=b"]
    {
        assert_eq!(named(Kind::Gitea, api, "a/b#7"), Err(SetupError::BadApi(Kind::Gitea)), "{api}");
    }
}

#[test]
fn a_remote_names_a_repository_only_on_its_site() {
    let site = Site::new(Kind::Gitlab, "https://git.example/code").unwrap();
    for remote in [
        "git@git.example:a/b/c.git",
        "ssh://git@git.example:2222/a/b/c",
        "https://me@git.example/code/a/b/c.git/",
    ] {
        assert_eq!(site.repository(remote).as_deref(), Some("a/b/c"), "{remote}");
    }
    assert_eq!(site.repository("git@other.example:a/b/c.git"), None);
}

#[test]
fn a_token_is_exposed_only_over_plain_http_to_another_machine() {
    let site = |api| Site::new(Kind::Gitea, api).unwrap().token("dummy-token");
    assert!(site("http://git.example").is_exposed());
    assert!(
        !site("https://git.example").is_exposed() && !site("http://localhost:3000").is_exposed()
    );
    let open = |site: Site| site.pull_request("a/b#1", TreeCache::new("unused")).err();
    assert_eq!(open(site("http://git.example")), Some(SetupError::PlainHttp(Kind::Gitea)));
    assert_eq!(open(site("http://git.example").allow_http()), None);
    assert!(!format!("{:?}", site("https://git.example")).contains("dummy"));
}
