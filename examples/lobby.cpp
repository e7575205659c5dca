// A service that grows although it loses nothing. It serves a made-up visitor every millisecond.
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <thread>
#include <vector>

using Avatar = std::shared_ptr<std::vector<char>>;

struct Lobby {
    static Lobby &instance() {
        static Lobby lobby;
        return lobby;
    }

    std::map<int, Avatar> visitors;
};

static std::deque<Avatar> recent;

static Avatar load_avatar() {
    return std::make_shared<std::vector<char>>(2000);
}

static void serve(int id) {
    Avatar avatar = load_avatar();
    recent.push_back(avatar);
    if (recent.size() > 100)
        recent.pop_front();
    Lobby::instance().visitors[id] = avatar;
    if (id % 4 == 0) // the connection has dropped
        return;
    Lobby::instance().visitors.erase(id);
}

int main() {
    for (int id = 0;; id++) {
        serve(id);
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}
