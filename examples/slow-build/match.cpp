#include <regex>

extern "C" int is_version(const char *text) {
    return std::regex_match(text, std::regex("[0-9]+\\.[0-9]+"));
}
