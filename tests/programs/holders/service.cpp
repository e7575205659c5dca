// Prints its pid, and for each line of its input opens that many sessions, which it never closes.
#include <cstdio>
#include <deque>
#include <map>
#include <string>
#include <unistd.h>

class Sessions {
  public:
    static Sessions &instance() {
        static Sessions *only = new Sessions;
        return *only;
    }

    void open() {
        by_id.emplace(next_id++ * 2654435761u % 1000003, std::string(200, 'x'));
    }

  private:
    unsigned next_id = 0;
    std::map<unsigned, std::string> by_id;
};

static std::deque<std::string> recent;

int main() {
    Sessions &sessions = Sessions::instance();
    printf("%d\n", getpid());
    for (int count; !fflush(stdout) && scanf("%d", &count) == 1; puts("ok")) {
        while (count--) {
            sessions.open();
            recent.emplace_back(100, 'y');
            if (recent.size() > 50)
                recent.pop_front();
        }
    }
}
