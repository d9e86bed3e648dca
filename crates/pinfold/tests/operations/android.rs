//! The argument lists for Android, against stand-ins that print the formats of the real tools.

use serde_json::json;

use crate::fixture::{Fixture, User};

const GRADLEW: &str = r#"
case "$*" in
  *'tasks --all') cat <<END
Install tasks
-------------
app:installFreeDebug - Installs the DebugFree build.
app:uninstallAll - Uninstall all applications.
app:uninstallFreeDebug - Uninstalls the DebugFree build.
app:uninstallFreeDebugAndroidTest - Uninstalls the android (on device) tests for the FreeDebug build.
app:uninstallRelease - Uninstalls the Release build.
kit:uninstallDebugAndroidTest - Uninstalls the android (on device) tests for the Debug build.
END
  ;;
  *) echo $ANDROID_SERIAL > serial ;;
esac"#;
const ADB: &str = r#"
case "$*" in
  devices) printf '* daemon started successfully\nList of devices attached\nPHONE1\tdevice\r\nPHONE2\tunauthorized\n'
    if [ -e ~/booted ]; then printf 'emulator-5554\tdevice\n'; fi ;;
  *'avd name') printf 'Pixel_8\r\nOK\r\n' ;;
  *boot_completed) echo 1 ;;
  *resolve-activity*) printf 'priority=0 preferredOrder=0 match=0x108000 specificIndex=-1 isDefault=false\ntest.app/.Main\n' ;;
  *'am start'*) cat ~/start-error 2> /dev/null || echo 'Status: ok' ;;
esac"#;
const EMULATOR: &str = r"case $1 in -list-avds) printf 'INFO    | Storing crashdata\nPixel_8\n' ;; *) touch ~/booted ;; esac";
/// It asks about the licence unless that was accepted before, and skips the package with status 0
/// after a no.
const SDKMANAGER: &str = r#"
[ $1 = --list ] && exec echo '  system-images;android-35;default;x86_64 | 2 | Intel x86_64 Atom System Image'
[ -e ~/accepted ] || { printf 'Accept? (y/N): '; read answer; [ "$answer" = y ]; } || exit 0
install -D /dev/null ~/Android/Sdk/system-images/android-35/default/x86_64/system.img"#;
const GRADLE: &str =
    "gradlew|--project-dir|PROJECT|--no-daemon|--console=plain|-Pandroid.builder.sdkDownload=false";
const IMAGE: &str = "system-images;android-35;default;x86_64";
const METADATA: &str = "project/app/build/outputs/apk/free/debug/output-metadata.json";

fn workstation() -> Fixture {
    let fixture = Fixture::empty(User::Same);
    fixture.stand_in("project/gradlew", GRADLEW);
    for (name, script) in [
        ("platform-tools/adb", ADB),
        ("emulator/emulator", EMULATOR),
        ("cmdline-tools/latest/bin/sdkmanager", SDKMANAGER),
        (
            "cmdline-tools/latest/bin/avdmanager",
            r"printf 'Nexus 5\npixel_8\n'",
        ),
    ] {
        fixture.stand_in(&format!("Android/Sdk/{name}"), script);
    }
    fixture.write(
        METADATA,
        r#"{"version": 3, "applicationId": "test.app", "variantName": "freeDebug"}"#,
    );
    fixture
}

#[test]
fn targets_are_the_apps_variants_and_the_devices_that_are_ready() {
    let expected = json!({"variants": ["app:FreeDebug", "app:Release"], "devices": ["PHONE1", "avd:Pixel_8"], "images": []});
    assert_eq!(workstation().op("run android-targets").json(), expected);
}

#[test]
fn a_variant_is_built_and_tested_by_its_tasks() {
    let fixture = workstation();
    fixture
        .op("run android-build variant=clean")
        .fails(1, "Choose `variant` from: app:FreeDebug, app:Release");
    assert_eq!(fixture.calls(), [format!("{GRADLE}|tasks|--all")]);
    for (words, task, serial) in [
        ("build", "assembleFreeDebug", "\n"),
        ("test", "testFreeDebugUnitTest", "\n"),
        (
            "test device=PHONE1",
            "connectedFreeDebugAndroidTest",
            "PHONE1\n",
        ),
    ] {
        fixture
            .op(&format!("run android-{words} variant=app:FreeDebug"))
            .ok();
        assert_eq!(
            fixture.calls().pop().unwrap(),
            format!("{GRADLE}|:app:{task}")
        );
        assert_eq!(fixture.read("project/serial").unwrap(), serial);
    }
}

#[test]
fn an_emulator_is_booted_and_the_app_started_and_stopped() {
    let fixture = workstation();
    fixture
        .op("run android-run variant=app:FreeDebug device=avd:Pixel_8")
        .ok();
    let calls = fixture.calls();
    assert!(
        calls.contains(&"emulator|-avd|Pixel_8".into())
            && calls.contains(&format!("{GRADLE}|:app:installFreeDebug"))
    );
    assert_eq!(
        calls.last().unwrap(),
        "adb|-s|emulator-5554|shell|am|start|-W|-n|test.app/.Main"
    );
    fixture.op("run android-stop").ok();
    assert_eq!(
        fixture.calls(),
        ["adb|-s|emulator-5554|shell|am|force-stop|test.app"]
    );
    fixture.write(
        "start-error",
        "Error: Activity class {test.app/.Main} does not exist.",
    );
    fixture
        .op("run android-run variant=app:FreeDebug device=PHONE1")
        .fails(1, "does not exist");
}

#[test]
fn a_name_from_the_project_does_not_reach_the_devices_shell() {
    let fixture = workstation();
    fixture.write(
        METADATA,
        r#"{"applicationId": "a; reboot", "variantName": "freeDebug"}"#,
    );
    fixture
        .op("run android-run variant=app:FreeDebug device=PHONE1")
        .fails(1, "names this variant's app");
    assert!(fixture.calls().iter().all(|call| !call.contains("shell")));
}

#[test]
fn a_licence_is_never_accepted_and_only_an_installed_image_makes_an_emulator() {
    let fixture = workstation();
    fixture
        .op(&format!("run android-create-device image={IMAGE}"))
        .fails(1, "No image was found");
    // Not even by what is typed into Pinfold.
    fixture
        .pinfold_reading(&["op", "run", "android-download-image"], b"y\n")
        .fails(1, "sdkmanager --licenses");
    fixture.write("accepted", "");
    fixture
        .op(&format!("run android-download-image image={IMAGE}"))
        .ok();
    fixture.op("run android-create-device").ok();
    let expected = format!(
        "avdmanager|create|avd|--name|pinfold_pixel_8_android-35|--package|{IMAGE}|--device|pixel_8"
    );
    assert_eq!(fixture.calls().pop().unwrap(), expected);
}
