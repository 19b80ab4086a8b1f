#include "services/common.hpp"

BOOST_AUTO_TEST_SUITE(tables_test)
using namespace molt::test;

struct GameData {
  GameData() {
    fs::create_directory(data);
    write_text(data / "items.toml",
               "\xef\xbb\xbf[sword]\r\ndamage = 5\r\ntags = ['sharp']\r\n\r\n[axe]\r\ndamage = 7.5");
    write_text(data / "misc.TOML", "z = true\n'é' = 1\nopens = 2030-01-02\n'' = 0");
    write_text(data / ".#items.toml", "an editor's lock");
    write_text(data / "notes.txt", "not a table");
    node("launch tables --name tables --config " + Json({{"folder", data}}).dump());
    node("launch services_user --name user");
  }
  Json look(const std::string& key, bool refresh = true) {
    return node(call_of("user", "Look", {{"key", key}, {"refresh", refresh}}));
  }

  TestNode node;
  fs::path data = node.dir / "data";
};

BOOST_FIXTURE_TEST_CASE(rows_are_read_as_structs_without_a_message, GameData) {
  const auto handled = [&] { return node.node().core().census.take().by_module["tables"].messages; };
  const auto before = handled();
  BOOST_TEST(look("sword") == Json::parse(R"({"damage": 5.0, "title": "untitled", "tags": ["sharp"]})"));
  BOOST_TEST(look("axe")["damage"] == 7.5);
  for (const char* absent : {"", "b", "z"}) BOOST_TEST(look(absent).is_null());
  BOOST_TEST(node(R"(call user Keys {"table": "misc"})") == Json({"", "opens", "z", "é"}));
  BOOST_TEST(node(R"(call user Keys {"table": "item"})").empty());
  BOOST_TEST(handled() == before);
  BOOST_TEST(node(R"(call tables Get {"table": "misc", "key": "opens"})") == "2030-01-02");
  BOOST_TEST(node(R"(call tables Get {"table": "misc", "key": "é"})") == 1);
}

BOOST_FIXTURE_TEST_CASE(a_snapshot_keeps_its_data_until_it_is_let_go, GameData) {
  look("sword");
  write_text(data / "items.toml", "sword = { damage = 6 }");
  BOOST_TEST(node("call tables Reload") == Json({{"tables", 2}, {"rows", 5}}));
  BOOST_TEST(look("sword", false)["damage"] == 5);
  BOOST_TEST(metric_of(node, "molt_blobs") == (isolated_modules().empty() ? 2 : 1));  // a child reads its own copy
  BOOST_TEST(look("sword")["damage"] == 6);
  BOOST_TEST(metric_of(node, "molt_blobs") == 1);

  BOOST_TEST(upgrade_to_rebuilt(node, "tables") == 1);
  BOOST_TEST(upgrade_to_rebuilt(node, "services_user") == 1);
  BOOST_TEST(look("sword")["damage"] == 6);
  node("stop tables");
  BOOST_TEST(look("sword", false)["damage"] == 6);
  BOOST_TEST(contains(node.error(R"(call user Look {"refresh": true})"), "tables has no tables"));
  node("kill user");
  eventually([&] { return metric_of(node, "molt_blob_bytes") == 0; });
}

BOOST_FIXTURE_TEST_CASE(a_bad_file_keeps_all_the_old_data, GameData) {
  write_text(data / "items.toml", "sword = { damage = 6 }");
  std::string deep = "a";
  for (int i = 0; i < 100'000; ++i) deep += ".a";
  for (const auto& [text, cause] : {std::pair<std::string, std::string>{"a = 1\nb = ", "zones.toml:2"},
                                    {std::string("a\0=\0", 4), "UTF-8"},
                                    {deep + " = 1", "more than 64 parts"}}) {
    write_text(data / "zones.toml", text);
    const std::string error = node.error("call tables Reload");
    BOOST_TEST(contains(error, "bad_table: "));
    BOOST_TEST(contains(error, cause));
    BOOST_TEST(look("sword")["damage"] == 5);
  }
  fs::remove_all(data);
  BOOST_TEST(contains(node.error("call tables Reload"), "cannot list the folder"));
  BOOST_TEST(look("sword")["damage"] == 5);
}

BOOST_FIXTURE_TEST_CASE(a_row_that_does_not_fit_is_named, GameData) {
  write_text(data / "items.toml", "sword = { damage = 'lots' }");
  node("call tables Reload");
  BOOST_TEST(contains(thrown_by([&] { look("sword"); }), "bad_table: row 'sword' of items: damage: expected a number"));
}

BOOST_FIXTURE_TEST_CASE(an_emptied_file_keeps_the_old_rows_and_a_skipped_one_is_logged, GameData) {
  node.await_log("notes.txt is skipped");
  for (const char* blank : {"", "\xef\xbb\xbf\r\n"}) {
    write_text(data / "items.toml", blank);
    BOOST_TEST(contains(node.error("call tables Reload"), "items.toml is empty, as after a failed save"));
    BOOST_TEST(look("sword")["damage"] == 5);
  }
  write_text(data / "items.toml", "# none for now");
  write_text(data / "zones.toml", "");
  BOOST_TEST(node("call tables Reload") == Json({{"tables", 3}, {"rows", 4}}));
  node.await_log("zones.toml is empty");
  BOOST_TEST(!contains(node.log(), ".#items"));
}

BOOST_AUTO_TEST_SUITE_END()
