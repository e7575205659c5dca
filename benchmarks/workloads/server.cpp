// A key-value server over HTTP on loopback, with a thread for each connection and one shared store,
// so that one thread frees what another allocated. Its clients are threads that allocate nothing.
#include <arpa/inet.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

const int CONNECTIONS = 8, ROUNDS = 1500, PIPELINE = 16, KEYS = 20000;

static std::mutex lock;
static std::map<std::string, std::shared_ptr<std::string>> store;

static void check(bool holds) {
    if (!holds) {
        perror("server");
        exit(1);
    }
}

static std::string answer(const std::string &request) {
    std::istringstream lines(request);
    std::string method, path, line;
    std::map<std::string, std::string> headers;
    getline(lines >> method >> path, line);
    while (getline(lines, line))
        headers[line.substr(0, line.find(':'))] = line.substr(line.find(':') + 2);
    auto value = std::make_shared<std::string>(headers["X-Value"] + headers["User-Agent"]);
    {
        std::lock_guard<std::mutex> held(lock);
        if (method == "PUT")
            store[path].swap(value);
        else
            value = store[path];
    }
    return "HTTP/1.1 200 OK\tX-Value: " + (value ? *value : "") + "\n";
}

static void serve(int connection) {
    std::string pending;
    char buffer[8192];
    for (ssize_t size; (size = read(connection, buffer, sizeof buffer)) > 0;) {
        std::string replies;
        pending.append(buffer, size);
        for (size_t end; (end = pending.find("\n\n")) != pending.npos; pending.erase(0, end + 2))
            replies += answer(pending.substr(0, end));
        check(write(connection, replies.data(), replies.size()) == (ssize_t)replies.size());
    }
    close(connection);
}

static void load(sockaddr_in address, unsigned seed) {
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    check(!connect(connection, (sockaddr *)&address, sizeof address));
    char buffer[8192];
    for (int round = 0; round < ROUNDS; round++) {
        ssize_t size = 0;
        for (int i = 0; i < PIPELINE; i++)
            size += sprintf(buffer + size,
                            "%s /accounts/by-number/%d HTTP/1.1\nHost: localhost\n"
                            "User-Agent: a client under load\nX-Value: that of round %9d\n\n",
                            i % 4 ? "GET" : "PUT", rand_r(&seed) % KEYS, round);
        check(write(connection, buffer, size) == size);
        for (int replies = 0; replies < PIPELINE;) {
            check((size = read(connection, buffer, sizeof buffer)) > 0);
            while (size--)
                replies += buffer[size] == '\n';
        }
    }
    close(connection);
}

int main() {
    sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    check(!bind(listener, (sockaddr *)&address, length) && !listen(listener, CONNECTIONS) &&
          !getsockname(listener, (sockaddr *)&address, &length));
    std::vector<std::thread> threads;
    for (int i = 0; i < CONNECTIONS; i++) {
        threads.emplace_back(load, address, i);
        threads.emplace_back(serve, accept(listener, nullptr, nullptr));
    }
    for (std::thread &thread : threads)
        thread.join();
    printf("%zu\n", store.size());
}
