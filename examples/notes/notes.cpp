// A board of notes behind the front door. HTTP and the JavaScript client can both add one, and clients hear of each.
#include <deque>
#include <molt/client_api.hpp>
#include <molt/json.hpp>

struct Note {
  std::uint32_t number = 0;
  std::string text;
};
MOLT_MESSAGE(Note, number, text)

struct AddNote {
  std::string text;
  using Reply = Note;
};
MOLT_MESSAGE(AddNote, text)

struct ListNotes {
  using Reply = std::deque<Note>;
};
MOLT_MESSAGE(ListNotes)

struct NotesConfig {
  std::string listen = "http://127.0.0.1:8000";
  molt::NetOptions net{.resume = std::chrono::seconds(30)};
};
MOLT_STRUCT(NotesConfig, listen, net)

struct Board {
  std::deque<Note> notes;
  std::uint32_t added = 0;
  std::vector<molt::ConnectionId> readers;
};
MOLT_STRUCT(Board, notes, added, readers)

struct Notes : molt::NetService {
  using Api = molt::ClientApi<AddNote, ListNotes>;

  NotesConfig config;
  Board state;

  void start() { log("listening on {}", listen(config.listen, config.net).address); }

  molt::HttpResponse on(const molt::HttpIncoming& request) {
    if (request.path != "/notes") return {404};
    if (request.method == "GET") return json(200, molt::to_json(state.notes));
    if (request.method != "POST") return {405, {{"Allow", "GET, HEAD, POST"}}};
    const auto wanted = molt::from_json<AddNote>(request.body);  // 400 if it is none
    if (!fits(wanted)) return {422, {}, too_long};
    return json(201, molt::to_json(add(wanted)));
  }

  void on(const molt::NetOpened& opened) { state.readers.push_back(opened.connection); }
  void on(const molt::NetClosed& closed) { std::erase(state.readers, closed.connection); }
  molt::Task<> on(const molt::NetFrame& frame) { return Api::dispatch(*this, frame); }

  std::deque<Note> on(molt::ConnectionId /*client*/, ListNotes /*message*/) { return state.notes; }
  Note on(molt::ConnectionId /*client*/, const AddNote& wanted) {
    if (!fits(wanted)) throw molt::Error("too_long", too_long);
    return add(wanted);
  }

 private:
  static constexpr std::size_t most_notes = 100;
  static constexpr const char* too_long = "a note has at most 1,000 bytes";

  static bool fits(const AddNote& wanted) { return wanted.text.size() <= 1000; }
  static molt::HttpResponse json(int status, std::string body) {
    return {status, {{"Content-Type", "application/json"}}, std::move(body)};
  }

  Note add(const AddNote& wanted) {
    if (state.notes.size() == most_notes) state.notes.pop_front();
    const Note& note = state.notes.emplace_back(Note{++state.added, wanted.text});
    broadcast(state.readers, Api::push(note));
    return note;
  }
};
MOLT_MODULE(notes, Notes, molt::HttpIncoming, molt::NetOpened, molt::NetFrame, molt::NetClosed)
